// Shape rules for ops that keep their operand's elements, in order.

#include "Rule.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace amp;

static void reshape(ShapeRule &rule, Shape result) {
  const ShapeFacts &input = rule.get(rule.op->getOperand(0));
  rule.yield(std::move(result));
  rule.results[0].limit = input.limit;
  if (rule.results[0].getStaticShape())
    rule.results[0].contents = input.contents;
}

/// Drops from one end of both lists the most sizes whose products agree, and
/// leaves at least `keep` in each.
static void cancelEnd(ArrayRef<Dim> &a, ArrayRef<Dim> &b, bool atFront,
                      size_t keep) {
  auto take = [&](ArrayRef<Dim> sizes, size_t count) {
    return product(atFront ? sizes.take_front(count) : sizes.take_back(count));
  };
  for (size_t i = a.size() - std::min(keep, a.size()); i > 0; --i)
    for (size_t j = 1; j + keep <= b.size(); ++j)
      if (take(a, i).equals(take(b, j))) {
        a = atFront ? a.drop_front(i) : a.drop_back(i);
        b = atFront ? b.drop_front(j) : b.drop_back(j);
        return;
      }
}

/// The sizes of the input and of the target that do not cancel each other.
/// `free` is the target's -1, or its end.
static std::pair<Shape, Shape>
findRemainder(ArrayRef<Dim> input, ArrayRef<Dim> target, size_t free) {
  ArrayRef<Dim> before = target.take_front(free), after;
  size_t keep = free < target.size() ? 0 : 1;
  cancelEnd(input, before, true, keep);
  if (free < target.size())
    after = target.drop_front(free + 1);
  cancelEnd(input, free < target.size() ? after : before, false, keep);
  Shape stated(before);
  llvm::append_range(stated, after);
  return {Shape(input), stated};
}

static void blameRemainder(ShapeRule &rule, const Shape &input,
                           const Shape &target, size_t free) {
  auto [given, stated] = findRemainder(input, target, free);

  // Beside a -1, the sizes that should match are at one end.
  if (free < target.size() && given.size() > 1) {
    Dim wanted = rule.multiply(stated);
    rule.blame(given.back(), wanted);
    rule.blame(rule.multiply(ArrayRef(given).drop_back()), wanted);
    return;
  }
  rule.blame(rule.multiply(given), rule.multiply(stated));
}

/// The size for a -1, which is unknown if there is none.
static Dim solveFreeSize(ShapeRule &rule, const Shape &input,
                         const Shape &target, size_t free) {
  Shape others = target;
  others.erase(others.begin() + free);
  Dim volume = product(input), stated = product(others);
  Dim common = volume.getCommonFactor(stated);
  Dim dividend = volume.divideExactly(common);
  Dim divisor = stated.divideExactly(common);
  Dim size = volume.divideExactly(stated);
  // Runtimes take an empty tensor's free size from its other axes.
  if (!size.isKnown() && !volume.is(0)) {
    if (dividend.getConstant() && divisor.getConstant()) {
      blameRemainder(rule, input, target, free);
      rule.fail("cannot reshape {0} to {1}: its {2} elements are not a "
                "multiple of {3}",
                input, *rule.dims(rule.op->getOperand(1)), volume, stated);
      return {};
    }
    rule.require(SizeCondition::Kind::MultipleOf, dividend, divisor);
    size = rule.symbols.floorDiv(dividend, divisor);
  }
  if (!rule.keepsHistory())
    return size;
  auto [given, taken] = findRemainder(input, target, free);
  if (given.empty())
    std::tie(given, taken) = std::pair(input, others);
  std::string how = rule.join(given, "*");
  if (!taken.empty())
    how += " / " + rule.join(taken, "/");
  llvm::append_range(given, taken);
  return given.size() == 1 ? given.front()
                           : rule.record(size, {.how = "-1 = " + how}, given);
}

static void checkVolume(ShapeRule &rule, const Shape &input,
                        const Shape &target) {
  Dim volume = product(input), stated = product(target), gap = volume - stated;
  // With symbols, only an empty tensor could make the two sides equal.
  if (gap.getConstant() ? !gap.is(0)
                        : (gap.isNonNegative() && !stated.is(0)) ||
                              ((gap * -1).isNonNegative() && !volume.is(0))) {
    blameRemainder(rule, input, target, target.size());
    return rule.fail("cannot reshape {0} ({1} elements) to {2} ({3} elements)",
                     input, volume, target, stated);
  }
  if (gap.is(0))
    return;
  Dim common = volume.getCommonFactor(stated);
  rule.agree(volume.divideExactly(common), stated.divideExactly(common));
}

static void infer(ShapeRule &rule, ReshapeOp op) {
  std::optional<Shape> target = rule.dims(op.getShape());
  if (!target)
    return;
  const Shape *input = rule.shape(op.getInput());
  Shape result = *target;
  std::optional<size_t> free;
  for (auto [axis, size] : llvm::enumerate(result)) {
    if (size.is(-1) && !free) {
      free = axis;
    } else if (size.getConstant().value_or(0) < 0) {
      return rule.fail("has the invalid target {0}", *target);
    } else if (size.is(0) && !op.getAllowzero()) {
      if (input && axis >= input->size())
        return rule.fail("copies axis {0} of {1}, which has none", axis,
                         *input);
      size = input ? (*input)[axis] : Dim();
    }
  }
  if (free)
    result[*free] = input ? solveFreeSize(rule, *input, result, *free) : Dim();
  else if (input)
    checkVolume(rule, *input, result);
  rule.survivesError = true;
  reshape(rule, rule.hasFailed() ? Shape(result.size()) : result);
}

static void infer(ShapeRule &rule, FlattenOp op, const Shape &input) {
  auto axis = static_cast<int64_t>(op.getAxis());
  if (op.getAxis() != input.size())
    axis = rule.axis(axis, input.size()).value_or(0);
  reshape(rule, {rule.multiply(ArrayRef(input).take_front(axis)),
                 rule.multiply(ArrayRef(input).drop_front(axis))});
}

static void infer(ShapeRule &rule, SqueezeOp op, const Shape &input) {
  std::optional<Index> axes = rule.axesOr(op.getAxes(), 0, input.size());
  if (!axes || (axes->empty() && !ShapeFacts{input}.getStaticShape()))
    return;
  Shape result;
  for (auto [axis, size] : llvm::enumerate(input)) {
    if (axes->empty() ? !size.is(1) : !llvm::is_contained(*axes, int64_t(axis)))
      result.push_back(size);
    else if (!rule.agree(size, 1))
      return rule.fail("removes axis {0} of {1}, which is not 1", axis, input);
  }
  reshape(rule, result);
}

static void infer(ShapeRule &rule, UnsqueezeOp op, const Shape &input) {
  std::optional<Index> axes = rule.ints(op.getAxes());
  if (axes)
    axes = rule.axes(*axes, input.size() + axes->size());
  if (!axes)
    return;
  llvm::sort(*axes);
  Shape result = input;
  for (int64_t axis : *axes)
    result.insert(result.begin() + axis, 1);
  reshape(rule, result);
}

void amp::inferReshape(ShapeRule &rule) {
  TypeSwitch<Operation *>(rule.op)
      .Case([&](ReshapeOp op) { infer(rule, op); })
      .Case<FlattenOp, SqueezeOp, UnsqueezeOp>([&](auto op) {
        if (const Shape *input = rule.shape(op.getInput()))
          infer(rule, op, *input);
        else if (isa<FlattenOp>(op))
          rule.yield(Shape(2));
      });
}
