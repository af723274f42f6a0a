// What an op that is marked strict refuses, though ONNX would broadcast, clamp
// or wrap.

#include "Rule.h"
#include "amp/Dialect/Names.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace amp;

/// Compares the last axes, as many as both have.
static bool agreeAtEnd(ShapeRule &rule, const Shape &a, const Shape &b) {
  bool agree = true;
  for (auto [x, y] : llvm::zip(llvm::reverse(a), llvm::reverse(b)))
    agree &= rule.agree(x, y);
  return agree;
}

static bool agreeWholly(ShapeRule &rule, const Shape &a, const Shape &b) {
  return a.size() == b.size() && agreeAtEnd(rule, a, b);
}

static void checkSlice(ShapeRule &rule, SliceOp op, const Shape &input) {
  auto starts = rule.dims(op.getStarts()), ends = rule.dims(op.getEnds());
  if (!starts || !ends)
    return;
  for (auto [axis, start, end, size] :
       llvm::zip(llvm::seq(input.size()), *starts, *ends, input))
    if (const Dim &reach = end.is(INT64_MAX) ? start : end;
        !rule.atLeast(start, 0) || !rule.atLeast(size, reach))
      rule.fail("takes from {0} up to {1} on axis {2} of {3}", start,
                end.is(INT64_MAX) ? size : end, axis, input);
}

/// The attribute has the least and the most that each padded axis may grow by.
static void checkGrowth(ShapeRule &rule, ArrayRef<int64_t> limits,
                        const Shape &input, const Shape &result) {
  for (size_t i = 0; i < limits.size() / 2 && i < input.size(); ++i) {
    size_t axis = input.size() - limits.size() / 2 + i;
    Dim least = rule.derive(input[axis] + limits[2 * i], input[axis],
                            "the least for {0}", input[axis]);
    Dim most = rule.derive(input[axis] + limits[2 * i + 1], input[axis],
                           "the most for {0}", input[axis]);
    if (!rule.atLeast(result[axis], least) || !rule.atLeast(most, result[axis]))
      rule.fail("is asked for a size of {0}, but its input and stride give "
                "from {1} to {2}",
                result[axis], least, most);
  }
}

void amp::checkStrictly(ShapeRule &rule) {
  Attribute mark = rule.op->getAttr(kStrictAttr);
  if (!mark || rule.hasFailed() || !rule.op->getNumOperands() ||
      rule.results.empty())
    return;
  const Shape *input = rule.shape(rule.op->getOperand(0));
  std::optional<Shape> &result = rule.results[0].shape;
  if (auto stated = dyn_cast<TypeAttr>(mark)) {
    std::optional<Shape> wanted = getFactsOf(stated.getValue()).shape;
    if (!input)
      result = wanted;
    else if (wanted && !agreeWholly(rule, *input, *wanted))
      rule.fail("needs the shape {0}, but is given {1}", *wanted, *input);
    return;
  }
  if (!input || !result)
    return;
  TypeSwitch<Operation *>(rule.op)
      .Case<AddOp, SumOp>([&](auto op) {
        for (Value operand : op->getOperands().drop_front())
          if (const Shape *other = rule.shape(operand);
              other && !(isa<SumOp>(op) ? agreeWholly
                                        : agreeAtEnd)(rule, *input, *other))
            rule.fail("does not broadcast, but is given {0} and {1}", *input,
                      *other);
      })
      .Case<ExpandOp, ReshapeOp>([&](auto op) {
        Shape target = rule.dims(op.getShape()).value_or(*result);
        if (!agreeWholly(rule, isa<ExpandOp>(op) ? *result : *input, target))
          rule.fail("cannot make {0} of {1}", target, *input);
      })
      .Case([&](SliceOp op) { checkSlice(rule, op, *input); })
      .Case([&](GatherOp op) {
        for (const Dim &index : rule.hasContents(op.getIndices())
                                    ? *rule.dims(op.getIndices())
                                    : Shape())
          if (!rule.atLeast(index, 0))
            rule.fail("takes index {0}, but cannot count from the end", index);
      })
      .Case([&](PadOp) {
        if (auto limits = dyn_cast<DenseI64ArrayAttr>(mark);
            limits && std::cmp_less_equal(limits.size() / 2, input->size()))
          checkGrowth(rule, limits, *input, *result);
      });
}
