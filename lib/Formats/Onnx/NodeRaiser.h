// Takes one node to a later opset.
#pragma once

#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Error.h"

#include <onnx/onnx_pb.h>

namespace amp::onnx_format {

/// The least IR version that goes with an opset.
int64_t getLeastIrVersion(int opset);

/// What is known of a node's input.
struct RaisedInput {
  /// Null for what is left out, or that the importer did not look into.
  mlir::Type type;
  /// Null unless it is a constant.
  mlir::ElementsAttr elements;
};

/// Shows ONNX's version converter each node alone, in a model of its own. Given
/// a whole model it would copy the weights, drop metadata, functions and sparse
/// tensors, and fail without naming a node.
class NodeRaiser {
public:
  /// `makeName` gives a name like the one asked for that the model lacks.
  NodeRaiser(int from, int to,
             std::function<std::string(const std::string &)> makeName)
      : from(from), to(to), makeName(std::move(makeName)) {}

  /// What stands for a node at the later opset.
  struct Raised {
    std::vector<onnx::NodeProto> before, after;
    /// The node's new type, inputs, outputs and attributes, but for those that
    /// hold a tensor or a graph. Nothing if it stays as it is.
    std::optional<onnx::NodeProto> itself;
  };
  llvm::Expected<Raised> raise(const onnx::NodeProto &node,
                               llvm::ArrayRef<RaisedInput> inputs);

  /// Changes `node` into `raised`, and keeps all else that it has.
  static void update(onnx::NodeProto &node, const onnx::NodeProto &raised);

private:
  bool crosses(int opset) const { return from < opset && opset <= to; }
  llvm::Expected<onnx::GraphProto> convert(const onnx::ModelProto &model);
  llvm::Error mend(const onnx::NodeProto &node,
                   llvm::ArrayRef<RaisedInput> inputs, onnx::NodeProto &itself,
                   bool expanded) const;

  int from, to;
  std::function<std::string(const std::string &)> makeName;
  /// By the model that was shown. Most nodes are like an earlier one.
  llvm::StringMap<onnx::GraphProto> converted;
};

} // namespace amp::onnx_format
