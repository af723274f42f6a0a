// Reading and changing the attributes, types and tensors of TensorFlow's nodes.
#pragma once

#include "amp/Dialect/Ops.h"

#include <amp/Formats/TensorFlow/Schema.pb.h>

namespace amp::tf {

using llvm::ArrayRef;
using llvm::SmallVector;
using llvm::StringRef;
using mlir::FailureOr;
using mlir::LogicalResult;
using mlir::Type;
using mlir::Value;

using Attrs = google::protobuf::RepeatedPtrField<Attr>;
using Nodes = google::protobuf::RepeatedPtrField<Node>;
using ErrorFn = llvm::function_ref<mlir::InFlightDiagnostic()>;

/// Null if there is none.
const AttrValue *findAttr(const Attrs &attrs, StringRef name);
/// An empty value if there is none.
const AttrValue &getAttr(const Node &node, StringRef name);
/// Adds the attribute if there is none.
AttrValue &editAttr(Node &node, StringRef name);
void eraseAttr(Attrs &attrs, StringRef name);

inline bool isOneOf(const Node &node, ArrayRef<StringRef> ops) {
  return llvm::is_contained(ops, StringRef(node.op()));
}
/// It runs the one function that its attribute `f` names.
inline bool isCall(const Node &node) {
  return isOneOf(node, {"PartitionedCall", "StatefulPartitionedCall"});
}
/// Visits each function name in a node's attributes.
void forEachFunctionName(const Node &node,
                         llvm::function_ref<void(StringRef)> visit);

/// A reference counts as what it refers to.
DataType dereference(DataType type);
/// An opaque type for all but booleans, integers and the four usual floats.
Type importElement(DataType type, mlir::MLIRContext *context);
/// DT_INVALID for an opaque type.
DataType exportElement(Type element);
/// How a shape passes the limits, or empty.
std::string findExcess(const TensorShape &shape);
/// Unranked for a null or unknown shape, or one past the limits.
mlir::TensorType importShape(const TensorShape *shape, Type element);

/// The tensor must have plain elements. `owner` keeps it alive.
/// `filledBytes` adds up what all of a model's tensors leave to be filled in.
FailureOr<mlir::ElementsAttr> importTensor(const Tensor &tensor, StringRef name,
                                           std::shared_ptr<const void> owner,
                                           mlir::MLIRContext *context,
                                           size_t &filledBytes, ErrorFn error);
Tensor exportTensor(mlir::ElementsAttr elements);

} // namespace amp::tf
