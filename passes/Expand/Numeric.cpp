// Running sums, norms, dropout and quantisation.
#include "Expander.h"

using namespace mlir;

namespace amp::expansion {

/// Each round combines an element with one twice as far back as the last did.
Values expandCumulative(Expander &e) {
  Sizes given = e.readInts(1);
  if (given.size() != 1)
    return e.fail("it needs one axis");
  std::optional<int64_t> axis = e.checkAxis(given[0], e.rank(0));
  if (!axis)
    return {};
  bool sums = e.op.getKind() == "CumSum";
  int64_t length = e.shape(0)[*axis];
  Value total = e.wide(0);
  auto shift = [&](int64_t distance) {
    int64_t before = e.getInt("reverse") ? -distance : distance;
    return e.make("pad", {total, e.ints({before, -before}),
                          e.number(sums ? 0 : 1, total), e.ints(*axis)});
  };
  if (e.getInt("exclusive") && length > 0)
    total = shift(1);
  for (int64_t distance = 1; distance < length; distance *= 2)
    total = e.make(sums ? "add" : "mul", {total, shift(distance)});
  return {total};
}

Values expandDropout(Expander &e) {
  if (e.readReals(1) != std::vector{0.0} &&
      llvm::any_of(e.readInts(2), std::identity()))
    return e.fail("it is in training mode");
  return {e.operand(0), e.make("expand", {e.integer(1), e.ints(e.shape(0))})};
}

Values expandLpNorm(Expander &e) {
  int64_t order = e.getInt("p", 2);
  if (order != 1 && order != 2)
    return e.fail("its p must be 1 or 2, but is {0}", order);
  Value x = e.wide(0), zero = e.number(0, x);
  Value norm = e.make(order == 1 ? "reduce_l1" : "reduce_l2",
                      {x, e.ints(e.getInt("axis", -1))});
  return {e.where(e.compare("equal", norm, zero), zero, e.div(x, norm))};
}

/// A scale or zero point as `element`, made to broadcast to the first operand.
/// Null if the op's axis is bad.
static Value spreadQuantisation(Expander &e, unsigned index, Type element) {
  if (!e.has(index))
    return e.cast(e.integer(0), element);
  Value value = e.cast(e.operand(index), element);
  if (countElements(e.shape(index)) == 1)
    return e.reshape(value, {});
  std::optional<int64_t> axis = e.checkAxis(e.getInt("axis", 1), e.rank(0));
  if (!axis)
    return {};
  int64_t length = e.shape(0)[*axis], block = e.getInt("block_size");
  if (block <= 0)
    return e.reshape(value, join({length, Sizes(e.rank(0) - 1 - *axis, 1)}));
  return e.make("gather", {value, e.div(e.iota(length), e.integer(block))},
                e.intAttr("axis", *axis));
}

Values expandQuantize(Expander &e) {
  Type real = e.b.getF32Type();
  Value scale = spreadQuantisation(e, 1, real);
  Value zero = spreadQuantisation(e, 2, real);
  if (!scale || !zero)
    return {};
  // The cast to the result's type saturates.
  return {
      e.add(e.make("round", e.div(e.cast(e.operand(0), real), scale)), zero)};
}

Values expandDequantize(Expander &e) {
  Type real = e.b.getF32Type();
  Value scale = spreadQuantisation(e, 1, real);
  Value zero = spreadQuantisation(e, 2, real);
  if (!scale || !zero)
    return {};
  return {e.mul(e.sub(e.cast(e.operand(0), real), zero), scale)};
}

/// A scale or zero point of the left or right `factor`, as `element`. A vector
/// runs along the filters, or the left factor's rows.
static Value spreadOverFactor(Expander &e, unsigned index, unsigned factor,
                              Type element) {
  bool convolves = e.op.getKind().contains("Conv");
  Value value = e.cast(e.operand(index), element);
  if (e.rank(index) != 1 || e.rank(factor) < 2 || (!convolves && factor != 0))
    return value;
  return e.reshape(value,
                   join({-1, Sizes(convolves ? e.rank(factor) - 1 : 1, 1)}));
}

/// The product in i32 of operand 0 and `rhs`, less their zero points.
static Value multiplyIntegers(Expander &e, unsigned lhsZero, unsigned rhs,
                              unsigned rhsZero) {
  Type integer = e.b.getI32Type();
  auto centre = [&](unsigned index, unsigned zero) {
    Value value = e.cast(e.operand(index), integer);
    return e.has(zero) ? e.sub(value, spreadOverFactor(e, zero, index, integer))
                       : value;
  };
  DictionaryAttr window = e.op.getParametersAttr();
  return e.make(e.op.getKind().contains("Conv") ? "conv" : "matmul",
                {centre(0, lhsZero), centre(rhs, rhsZero)},
                window ? window.getValue() : ArrayRef<NamedAttribute>());
}

Values expandIntegerProduct(Expander &e) {
  return {multiplyIntegers(e, 2, 1, 3)};
}

Values expandQuantizedProduct(Expander &e) {
  Type real = e.b.getF32Type();
  Value sums = multiplyIntegers(e, 2, 3, 5), scale = e.cast(e.operand(4), real);
  if (e.op.getKind() == "QLinearConv") {
    Sizes channels = join({-1, Sizes(std::max<int64_t>(e.rank(0) - 2, 0), 1)});
    scale = e.reshape(scale, channels);
    if (e.has(8))
      sums = e.add(sums, e.reshape(e.operand(8), channels));
  }
  scale = e.div(e.mul(spreadOverFactor(e, 1, 0, real), scale),
                spreadOverFactor(e, 6, 0, real));
  // The cast to the result's type saturates.
  return {e.add(e.make("round", e.mul(e.cast(sums, real), scale)),
                spreadOverFactor(e, 7, 0, real))};
}

} // namespace amp::expansion
