// The parts that ops play in the analyses of values, typed, foreign or of
// another dialect.
#pragma once

#include "mlir/IR/Operation.h"

namespace amp {

/// The name, less its domain, of an operator of ONNX Runtime's own that has a
/// schema. Empty for any other op.
llvm::StringRef getContribName(mlir::Operation *op);
inline bool isContrib(mlir::Operation *op) {
  return !getContribName(op).empty();
}

/// Whether it is a foreign op of one of these types, or ONNX Runtime's variant
/// of one.
bool isForeign(mlir::Operation *op, llvm::ArrayRef<llvm::StringRef> types);

/// Whether it is a foreign op of PyTorch's with these words in its name.
bool isTorchOp(mlir::Operation *op, llvm::StringRef words = {});
/// Null unless the value is a function's argument with that attribute.
mlir::Attribute getArgumentAttr(mlir::Value value, llvm::StringRef name);
/// What an argument is to a running program, or empty. See kRoleAttr.
llvm::StringRef getRole(mlir::Value value);

/// TensorFlow's gradient of a convolution. Its third operand is the result's
/// gradient.
bool isBackwardConvolution(mlir::Operation *op);
/// A matrix product, a convolution, a recurrent cell or attention.
bool isContraction(mlir::Operation *op);
bool isNormalization(mlir::Operation *op);
/// It adds up the elements along an axis, or their magnitudes or squares.
bool isSummation(mlir::Operation *op);
/// One of the reduce_* ops, or like one.
bool isReduction(mlir::Operation *op);
/// Add, Sub, Sum or Mean.
bool isAddition(mlir::Operation *op);

/// The operands from which each element of the op's first result is picked.
/// There are none for an op that computes.
llvm::SmallVector<mlir::Value, 2> getPickedOperands(mlir::Operation *op);
/// It picks the greatest or the least elements, which a mask is there to lose
/// to.
bool picksExtremes(mlir::Operation *op);
/// Looks through casts among floats, and ops that only reshape, repeat or,
/// unless `inOrder`, transpose.
mlir::Value skipReshaping(mlir::Value value, bool inOrder = false);

/// What flows into a result of If, Loop or Scan, or into an argument of its
/// body.
struct Inflow {
  llvm::SmallVector<mlir::Value, 2> values;
  /// It is a body's state: the first value starts it and the second comes
  /// round.
  bool isCarried = false;
};
Inflow getInflow(mlir::Value value);

/// The elements that a value has, or has by default, or null.
mlir::ElementsAttr getConstantOrDefault(mlir::Value value);

} // namespace amp
