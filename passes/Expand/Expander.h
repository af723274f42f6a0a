// What an expansion sees of its op, and the typed ops that it builds.
#pragma once

#include "amp/Dialect/Parameters.h"
#include "mlir/IR/Builders.h"
#include "llvm/Support/FormatVariadic.h"

namespace amp::expansion {

using llvm::ArrayRef;
using llvm::StringRef;
using mlir::Type;
using mlir::Value;
using Sizes = std::vector<int64_t>;
using Values = llvm::SmallVector<Value>;

int64_t countElements(ArrayRef<int64_t> sizes);
Sizes join(std::initializer_list<ArrayRef<int64_t>> parts);
/// Whether there are `count` values, each at least `least` and safe to
/// multiply.
bool isSound(ArrayRef<int64_t> list, int64_t count, int64_t least);

class Expander : public Parameters {
public:
  Expander(ForeignOp op, bool unroll)
      : Parameters(op), op(op), b(op.getLoc(), op), unroll(unroll) {}

  bool has(unsigned index) const {
    return detail::getPresent(op->getOperands(), index) != nullptr;
  }
  Value operand(unsigned index) const { return op->getOperand(index); }
  /// The operand in f32 if it is low, so that only the results are rounded.
  Value wide(unsigned index);
  ArrayRef<int64_t> shape(unsigned index) const;
  int64_t rank(unsigned index) const { return std::ssize(shape(index)); }
  /// The elements of a parameter. Empty if it is absent.
  Sizes readInts(unsigned index) const;
  std::vector<double> readReals(unsigned index) const;
  /// Counts from the left. A bad axis fails the expansion, and gives nothing.
  std::optional<int64_t> checkAxis(int64_t axis, int64_t rank);

  /// Those of the op's attributes that a typed op of this name has too.
  mlir::NamedAttrList keepAttributes(StringRef name) const;

  template <typename... Args>
  Values fail(const char *format, const Args &...args) {
    error = llvm::formatv(format, args...).str();
    return {};
  }

  /// `name` lacks its "amp.". The result has the first operand's element type
  /// unless another is given.
  Value make(StringRef name, ArrayRef<Value> operands,
             ArrayRef<mlir::NamedAttribute> attributes = {}, Type element = {});
  mlir::NamedAttribute intAttr(StringRef name, int64_t value) {
    return b.getNamedAttr(name, b.getI64IntegerAttr(value));
  }
  mlir::NamedAttribute intsAttr(StringRef name, ArrayRef<int64_t> values) {
    return b.getNamedAttr(name, b.getDenseI64ArrayAttr(values));
  }

  Value ints(ArrayRef<int64_t> values);
  Value integer(int64_t value);
  /// A scalar of `like`'s element type.
  Value number(double value, Value like);
  /// 0, step, 2 * step and so on, along the axis that `trailing` others follow.
  Value iota(int64_t count, int64_t trailing = 0, int64_t step = 1);

  Value add(Value x, Value y) { return make("add", {x, y}); }
  Value sub(Value x, Value y) { return make("sub", {x, y}); }
  Value mul(Value x, Value y) { return make("mul", {x, y}); }
  Value div(Value x, Value y) { return make("div", {x, y}); }
  Value compare(StringRef name, Value x, Value y) {
    return make(name, {x, y}, {}, b.getI1Type());
  }
  Value where(Value condition, Value x, Value y) {
    return make("where", {condition, x, y}, {}, getElementType(x));
  }
  Value cast(Value x, Type element);
  Value reshape(Value x, ArrayRef<int64_t> sizes);
  Value transpose(Value x, ArrayRef<int64_t> order) {
    return make("transpose", x, intsAttr("perm", order));
  }
  Value slice(Value x, int64_t axis, int64_t start, int64_t end);
  /// The slice at `position`, without the axis.
  Value pick(Value x, int64_t axis, int64_t position) {
    return make("gather", {x, integer(position)}, intAttr("axis", axis));
  }
  /// Zeros around one axis. A negative count crops.
  Value pad(Value x, int64_t axis, int64_t before, int64_t after);

  ForeignOp op;
  mlir::ImplicitLocOpBuilder b;
  bool unroll;
  std::string error;
};

/// Gives the op's results, which are then cast to their types.
using Expansion = Values(Expander &);

Expansion expandEinsum, expandRecurrence;
Expansion expandDft, expandStft, expandCausalConv;
Expansion expandCol2Im, expandDeformConv, expandBatchTraining,
    expandTensorScatter, expandQuantizedProduct;
Expansion expandConvTranspose, expandDepthToSpace, expandSpaceToDepth,
    expandResize, expandLrn, expandGroupNorm;
Expansion expandLpPool, expandMaxPool, expandMaxUnpool;
Expansion expandGatherNd, expandTrilu, expandEyeLike, expandOneHot,
    expandHardmax, expandReverseSequence;
Expansion expandCumulative, expandDropout, expandLpNorm, expandQuantize,
    expandDequantize, expandIntegerProduct;

} // namespace amp::expansion
