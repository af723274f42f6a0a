// Builds the amp dialect from a parsed model, one op for each node.
#pragma once

#include "../Importing.h"
#include "Graphs.h"
#include "Model.h"
#include "Schemas.h"
#include "mlir/IR/Builders.h"
#include "llvm/ADT/CachedHashString.h"

namespace amp::onnx_format {

inline llvm::StringRef getDomain(llvm::StringRef domain) {
  return domain == "ai.onnx" ? "" : domain;
}

/// The names of one graph.
struct Scope {
  explicit Scope(onnx::GraphProto &graph, Scope *parent = nullptr)
      : graph(graph), parent(parent) {}
  onnx::GraphProto &graph;
  Scope *parent;
  /// The keys are the message's.
  llvm::DenseMap<llvm::CachedHashStringRef, mlir::Value> values;
  llvm::DenseMap<llvm::StringRef, const onnx::TypeProto *> annotations;
  /// The shapes that the model's outputs must have.
  llvm::StringMap<mlir::Type> declarations;

  mlir::Value find(llvm::StringRef name) const {
    mlir::Value value = values.lookup(llvm::CachedHashStringRef(name));
    return value || !parent ? value : parent->find(name);
  }
};

class Importer {
public:
  explicit Importer(Model &model)
      : model(model), context(model.context), builder(context),
        unknown(getUnknownElement(context)) {}

  mlir::LogicalResult run();

private:
  mlir::Location locate(llvm::StringRef name) {
    return mlir::NameLoc::get(builder.getStringAttr(name));
  }
  mlir::InFlightDiagnostic error(const onnx::NodeProto &node) {
    return mlir::emitError(locate(getLabel(node)))
           << node.op_type() << " '" << getLabel(node) << "' ";
  }
  NodeId record(mlir::Operation *op, NodeRecord node);
  mlir::LogicalResult define(Scope &scope, llvm::StringRef name,
                             mlir::Value value, std::optional<NodeId> definer);
  void retype(mlir::Value value, mlir::Type type) {
    value.setType(type);
    hasRetyped = true;
  }
  void learnElement(mlir::Value value, mlir::Type element);
  void shareElements(mlir::Operation *op);

  mlir::FailureOr<mlir::RankedTensorType>
  checkTensor(const onnx::TensorProto &tensor, ErrorFn error);
  /// The elements may alias the tensor, which `owner` keeps alive.
  mlir::FailureOr<mlir::ElementsAttr>
  readTensor(const onnx::TensorProto &tensor, mlir::RankedTensorType type,
             llvm::StringRef name, std::shared_ptr<const void> owner);
  mlir::FailureOr<mlir::Operation *>
  buildConstant(const onnx::TensorProto &tensor, llvm::StringRef name,
                std::shared_ptr<const void> owner);
  mlir::Operation *buildOpaqueConstant(mlir::Type type, llvm::StringRef name);
  mlir::LogicalResult importInitializers(Scope &scope);
  mlir::FailureOr<llvm::SmallVector<mlir::Value>> importNodes(Scope &scope);
  void keepAnnotations(const Scope &scope, const onnx::NodeProto &node,
                       mlir::Operation *op);
  mlir::LogicalResult importNode(Scope &scope, onnx::NodeProto &node);
  mlir::LogicalResult importRegion(Scope &outer, const onnx::NodeProto &node,
                                   llvm::StringRef attribute,
                                   mlir::TypeRange arguments,
                                   mlir::OperationState &state);
  mlir::LogicalResult buildControlFlow(Scope &scope, onnx::NodeProto &node,
                                       mlir::OperationState &state);
  mlir::FailureOr<mlir::Operation *>
  buildConstantNode(const onnx::NodeProto &node);
  mlir::LogicalResult inferTypes(Scope &scope, onnx::NodeProto &node,
                                 const onnx::OpSchema *schema,
                                 const Constraints &constraints,
                                 mlir::OperationState &state);
  void makeForeign(const onnx::NodeProto &node, int version,
                   mlir::OperationState &state);
  mlir::FailureOr<mlir::Operation *> buildNode(Scope &scope,
                                               onnx::NodeProto &node,
                                               mlir::OperationState &state,
                                               NodeRecord &entry);

  /// Spells all that decides a node's op. False if more than that does.
  bool makeKey(const Scope &scope, const onnx::NodeProto &node,
               mlir::ValueRange operands, std::string &key);
  /// Null unless an op is remembered under the key.
  mlir::Operation *buildLike(llvm::StringRef key, mlir::OperationState &state);
  void remember(llvm::StringRef key, const onnx::NodeProto &node,
                mlir::Operation *op);

  Model &model;
  mlir::MLIRContext *context;
  mlir::OpBuilder builder;
  mlir::Type unknown;
  llvm::StringMap<int> versions;
  llvm::StringMap<mlir::Operation *> kinds;
  /// Kept for its memory. A node that has a key has no nodes inside.
  std::string keyBuffer;
  mlir::OperationName foreign{ForeignOp::getOperationName(), context};
  /// Whether a value has changed its type since its op was verified.
  bool hasRetyped = false;
};

} // namespace amp::onnx_format
