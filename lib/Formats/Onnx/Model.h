// An ONNX model in memory, and where the importer found each node and value.
#pragma once

#include "Encodings.h"
#include "TensorWriter.h"
#include "amp/Formats/Onnx.h"

#include <onnx/onnx_pb.h>

namespace amp::onnx_format {

/// A node, an initializer, or (with neither) a graph's list of outputs.
struct NodeRecord {
  onnx::GraphProto *graph = nullptr;
  onnx::NodeProto *node = nullptr;
  onnx::TensorProto *initializer = nullptr;
  /// The node's inputs, and after them what its `captures` name.
  llvm::SmallVector<ValueId, 2> operands, results;
  /// The outer values that a foreign node's graphs read.
  std::vector<std::string> captures;
};

struct ValueRecord {
  std::string name;
  onnx::GraphProto *graph = nullptr;
  /// The op's, after repair of what was declared.
  mlir::Type element;
  /// Nothing for a graph's input.
  std::optional<NodeId> definer;
};

struct InlinedCalls;

class Model : public SourceModel {
public:
  std::vector<std::string> getCompanions(llvm::StringRef path) const override;
  mlir::LogicalResult write(const Edits &edits, llvm::StringRef path,
                            OutputOpener open) override;
  std::optional<std::string> getMetadata(llvm::StringRef key) const override;
  void setMetadata(llvm::StringRef key, llvm::StringRef value) override;
  std::string getScope(NodeId node) const override;
  std::string getValueName(ValueId value) const override;
  bool canCastTo(mlir::Type element) const override;
  mlir::LogicalResult
  admit(mlir::Type low, llvm::ArrayRef<mlir::Operation *> ops, bool needsCasts,
        llvm::function_ref<mlir::Type(mlir::Value)> getType) override;

  mlir::InFlightDiagnostic error() const {
    return mlir::emitError(mlir::UnknownLoc::get(context));
  }

  mlir::MLIRContext *context = nullptr;
  std::shared_ptr<onnx::ModelProto> proto =
      std::make_shared<onnx::ModelProto>();
  Encoding encoding = Encoding::Binary;
  /// Null unless the model is from a file.
  std::shared_ptr<ExternalData> external;
  std::vector<NodeRecord> nodes;
  std::vector<ValueRecord> values;
  /// Null unless the model has local functions.
  std::shared_ptr<InlinedCalls> calls;
  /// Whether metadata has been set, which may speak of nodes by their labels.
  bool keepsLabels = false;
  /// The file imports no opset, so `proto` has been given the first.
  bool hasImpliedOpset = false;
};

/// Builds the module and the records from the parsed message.
mlir::LogicalResult importGraph(Model &model);
/// Applies the edits to the message.
void patch(Model &model, const Edits &edits, TensorWriter &tensors);
/// The same, but a node that goes by an output that is renamed takes the old
/// name as its own.
void patchKeepingLabels(Model &model, const Edits &edits,
                        TensorWriter &tensors);

} // namespace amp::onnx_format
