// What a model's nodes, inputs and outputs are called, and the attributes that
// passes leave on ops.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace amp {

/// On an op: its SignatureAttr.
inline constexpr llvm::StringLiteral kSignatureAttr = "amp.signature";
/// On an op: the float type that the user demands for it.
inline constexpr llvm::StringLiteral kPinAttr = "amp.pin";
/// On a pinned op: the reason to give, where there is more to say than that it
/// is pinned.
inline constexpr llvm::StringLiteral kPinReasonAttr = "amp.pin_reason";
/// On an op, from painting: its list, its type (one for each painted group if
/// it has several), and why.
inline constexpr llvm::StringLiteral kListAttr = "amp.list",
                                     kTypeAttr = "amp.type",
                                     kReasonAttr = "amp.reason";
/// On a cast that the source lacks: a graph output is declared with another
/// type than its node gives.
inline constexpr llvm::StringLiteral kImpliedAttr = "amp.implied";
/// On an `amp.split` without sizes: its last part may not be the smaller.
inline constexpr llvm::StringLiteral kEvenAttr = "amp.even";
/// On a typed op: it does not broadcast, clamp or wrap where its ONNX operator
/// does. On an identity it is the shape that is needed, and on a pad the least
/// and the most that each of the last axes may grow by.
inline constexpr llvm::StringLiteral kStrictAttr = "amp.strict";
/// Where a node takes several ops: a number that they share, as `kWholeAttr` on
/// the one that stands for the node and as `kPartAttr` on the others. They take
/// one type, and count as one op.
inline constexpr llvm::StringLiteral kWholeAttr = "amp.whole",
                                     kPartAttr = "amp.part";
/// On an op, until shapes are checked: the type that the source states for each
/// result.
inline constexpr llvm::StringLiteral kAnnotatedAttr = "amp.annotated";

/// On a foreign op: the list that its format puts it on.
inline constexpr llvm::StringLiteral kListedAttr = "amp.listed";
/// On an op: "begin" if the program asks there for f32, "end" if it asks for
/// another type, and "inside" if it has turned mixed precision off.
inline constexpr llvm::StringLiteral kRegionAttr = "amp.region";
/// On an op of a backward pass: the name of the node that it differentiates,
/// which is empty where gradients are only summed.
inline constexpr llvm::StringLiteral kBackwardAttr = "amp.backward";

/// Until shapes are checked: the type that the source declares, on a function's
/// result, and on an argument that has been given a shape.
inline constexpr llvm::StringLiteral kDeclaredAttr = "amp.declared";
/// On a module: the format that it came from, unless that is ONNX.
inline constexpr llvm::StringLiteral kFormatAttr = "amp.format";
/// On a function's argument or result: its name in the model.
inline constexpr llvm::StringLiteral kNameAttr = "amp.name";
/// On an argument: a name for each dimension, empty where it has none.
inline constexpr llvm::StringLiteral kDimNamesAttr = "amp.dims";
/// On an argument with a default: it is one of the model's variables, and no
/// input that users know.
inline constexpr llvm::StringLiteral kVariableAttr = "amp.variable";
/// On an argument: the elements that it has unless the caller gives others.
inline constexpr llvm::StringLiteral kDefaultAttr = "amp.default";

/// On an argument of a running program's graph: "parameter", "buffer", "input"
/// or "gradient", and the extremes of the tensor that it was first given.
inline constexpr llvm::StringLiteral kRoleAttr = "amp.role",
                                     kExampleAttr = "amp.example";

/// The `format` of PyTorch's foreign ops.
inline constexpr llvm::StringLiteral kTorchFormat = "torch";
/// The `format` of TensorFlow's foreign ops.
inline constexpr llvm::StringLiteral kTensorFlowFormat = "tensorflow";
/// Whether TensorFlow's op of this name changes a variable.
bool isVariableWriter(llvm::StringRef kind);

inline bool isPart(mlir::Operation *op) { return op->hasAttr(kPartAttr); }
/// The number that the ops of one node share, or null.
mlir::Attribute getCompound(mlir::Operation *op);
/// The op that stands for a part's node, or else the op itself.
mlir::Operation *getWhole(mlir::Operation *op);
/// Whether only other ops of its own node read it.
bool isInner(mlir::Value value);

/// The name in the op's location, or empty.
llvm::StringRef getNodeName(mlir::Operation *op);

/// The line of the user's program that made a node.
struct SourceLine {
  std::string file;
  unsigned line = 0;
  /// The line's text, or empty.
  std::string code;
  bool operator==(const SourceLine &) const = default;
  /// "net.py:3: y = x + 1".
  std::string toString() const {
    return file + ":" + std::to_string(line) + (code.empty() ? "" : ": ") +
           code;
  }
};
/// The location of a node, which is its name and perhaps its line.
mlir::Location locateNode(mlir::MLIRContext *context, llvm::StringRef name,
                          const std::optional<SourceLine> &source);
std::optional<SourceLine> getSourceLine(mlir::Location location);

/// The operator's name in the source format, or else the op's: "MatMul",
/// "amp.matmul".
llvm::StringRef getOpType(mlir::Operation *op);
/// The same, but a foreign op that stands in for another format's operator goes
/// by that one's name.
llvm::StringRef getSourceType(mlir::Operation *op);
/// For messages: "MatMul 'encode'", or the type alone if there is no name.
std::string describe(mlir::Operation *op);
/// For messages: "MatMul 'encode'", "input 'x'", and so on.
std::string describeSource(mlir::Value value);

/// The model's name, or "input0", "output0" and so on.
std::string getInputName(mlir::func::FuncOp function, unsigned index);
std::string getOutputName(mlir::func::FuncOp function, unsigned index);

} // namespace amp
