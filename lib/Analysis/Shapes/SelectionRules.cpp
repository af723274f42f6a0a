// Shape rules for ops that take a part of their operand.

#include "Rule.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Geometry.h"
#include "amp/Dialect/Names.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace amp;

/// Constant indices are checked up to this many.
static constexpr int64_t kMostIndices = 1 << 16;

static void infer(ShapeRule &rule, SplitOp op, const Shape &input) {
  std::optional<int64_t> axis = rule.axis(int64_t(op.getAxis()), input.size());
  int64_t parts = op.getNumResults();
  if (!axis || !parts)
    return;
  const Dim &length = input[*axis];
  Shape sizes;
  if (op.getSizes()) {
    sizes = rule.dims(op.getSizes()).value_or(Shape(parts));
  } else if (op->hasAttr(kEvenAttr) &&
             !rule.require(SizeCondition::Kind::MultipleOf, length, parts)) {
    return rule.fail("cannot split axis {0} of {1} into {2} equal parts", *axis,
                     input, parts);
  } else {
    Dim each = rule.symbols.floorDiv(length + parts - 1, parts);
    Dim last = length - each * (parts - 1);
    sizes.assign(parts, rule.derive(each, length, "{0} / {1}", length, parts));
    if (!last.equals(each))
      sizes.back() = rule.derive(last, length, "the rest of {0}", length);
    if (!last.getConstant())
      rule.atLeast(last, 0);
  }
  if (int64_t(sizes.size()) != parts)
    return rule.fail("has {0} sizes for {1} results", sizes.size(), parts);
  Dim total = 0;
  for (const Dim &size : sizes)
    total = total + size;
  if (!rule.agree(length,
                  rule.derive(total, sizes, "{0}", rule.join(sizes, "+")))) {
    rule.fail("splits axis {0} of {1} into parts that add up to {2}", *axis,
              input, total);
    rule.survivesError = true;
    sizes = Shape(parts);
  }
  Dim offset = 0;
  for (auto [part, size] : llvm::enumerate(sizes)) {
    Shape result = input;
    result[*axis] = size;
    rule.yield(result, part);
    if (std::optional<int64_t> start = offset.getConstant())
      rule.fillFrom(op.getInput(), [&](Index &i) { i[*axis] += *start; }, part);
    offset = offset + size;
  }
}

/// Exporters write the greatest number that they know for an open end.
static bool isOpen(const Dim &bound) {
  return bound.getConstant().value_or(0) >= INT32_MAX;
}

static std::string formatSlice(const Symbols &symbols, const Dim &from,
                               const Dim &to, const Dim &by) {
  return llvm::formatv("[{0}:{1}{2}]", from.is(0) ? "" : symbols.format(from),
                       isOpen(to) ? "" : symbols.format(to),
                       by.is(1) ? "" : ":" + symbols.format(by));
}

static Dim countSlice(Symbols &symbols, const Dim &size, const Dim &from,
                      const Dim &to, const Dim &by) {
  int64_t step = by.getConstant().value_or(0);
  if (!size.getConstant() && from.is(0) && step > 0 && step < INT32_MAX &&
      (isOpen(to) || to.equals(size)))
    return symbols.floorDiv(size + (step - 1), step);
  // The bounds may be clamped.
  return symbols.compute(
      symbols.formatOperand(size) + formatSlice(symbols, from, to, by),
      {size, from, to, by}, [](ArrayRef<int64_t> x) -> std::optional<int64_t> {
        if (x[0] < 0 || !x[3])
          return std::nullopt;
        return resolveSlice(x[0], x[1], x[2], x[3]).count;
      });
}

static void infer(ShapeRule &rule, SliceOp op, const Shape &input) {
  rule.yield(Shape(input.size()));
  auto starts = rule.dims(op.getStarts()), ends = rule.dims(op.getEnds());
  if (!starts || !ends)
    return;
  size_t count = starts->size();
  auto axes = rule.axesOr(op.getAxes(), count, input.size());
  auto steps = op.getSteps() ? rule.dims(op.getSteps()) : Shape(count, 1);
  if (!axes || !steps)
    return;
  if (ends->size() != count || axes->size() != count || steps->size() != count)
    return rule.fail("has starts, ends, axes and steps of unequal lengths");
  Shape result = input;
  SmallVector<SliceRange> ranges(input.size());
  for (auto [axis, from, to, by] : llvm::zip(*axes, *starts, *ends, *steps)) {
    if (by.is(0))
      return rule.fail("has a step of 0");
    auto size = input[axis].getConstant(), start = from.getConstant(),
         end = to.getConstant(), step = by.getConstant();
    Dim count =
        size && start && end && step
            ? (ranges[axis] = resolveSlice(*size, *start, *end, *step)).count
            : countSlice(rule.symbols, input[axis], from, to, by);
    result[axis] =
        rule.derive(count, {input[axis], from, to, by}, "{0} of {1}",
                    formatSlice(rule.symbols, from, to, by), input[axis]);
  }
  rule.yield(result);
  rule.fillFrom(op.getInput(), [&](Index &index) {
    for (auto [position, range] : llvm::zip(index, ranges))
      position = range.start + position * range.step;
  });
}

/// Checks the indices that are known against the axis that they select on.
static void checkIndices(ShapeRule &rule, Value indices, const Shape &input,
                         int64_t axis) {
  const ShapeFacts &facts = rule.get(indices);
  Shape extremes = facts.contents ? *rule.dims(indices) : Shape();
  if (auto constant = indices.getDefiningOp<ConstantOp>();
      constant && !facts.contents && getElementType(indices).isInteger() &&
      constant.getValue().getNumElements() <= kMostIndices) {
    auto [least, greatest] = std::ranges::minmax(getInts(constant.getValue()));
    extremes = {least, greatest};
  }
  auto check = [&](const Dim &needed, const Dim &index) {
    if (needed.isKnown() && !rule.atLeast(input[axis], needed))
      rule.fail("takes index {0} on axis {1} of {2}", index, axis, input);
  };
  if (!facts.contents && !product(*facts.shape).is(0))
    check(facts.limit, facts.limit - 1);
  for (const Dim &index : extremes) {
    if (index.is(INT64_MIN) || index.is(INT64_MAX))
      rule.fail("takes index {0} on axis {1} of {2}", index, axis, input);
    bool isFromEnd = index.getConstant().value_or(0) < 0;
    check(rule.derive(isFromEnd ? index * -1 : index + 1, index, "index {0}",
                      index),
          index);
  }
  rule.survivesError = true;
}

static void infer(ShapeRule &rule, GatherOp op, const Shape &input) {
  const Shape *indices = rule.shape(op.getIndices());
  std::optional<int64_t> axis = rule.axis(int64_t(op.getAxis()), input.size());
  if (!axis)
    return;
  if (!indices)
    return rule.results[0].tail.assign(input.begin() + *axis + 1, input.end());
  checkIndices(rule, op.getIndices(), input, *axis);
  std::optional<int64_t> size = input[*axis].getConstant();
  Shape result = input;
  result.insert(result.erase(result.begin() + *axis), indices->begin(),
                indices->end());
  rule.yield(result);
  if (!rule.ints(op.getIndices()))
    return;
  rule.fillFrom(op.getInput(), [&](Index &index) {
    Element picked =
        rule.at(op.getIndices(), ArrayRef(index).slice(*axis, indices->size()));
    int64_t position = picked.integer.getConstant().value_or(0);
    auto *first = index.begin() + *axis;
    index.insert(index.erase(first, first + indices->size()),
                 position < 0 ? position + size.value_or(0) : position);
  });
}

static void infer(ShapeRule &rule, GatherElementsOp op, const Shape &input) {
  const Shape *indices = rule.shape(op.getIndices());
  std::optional<int64_t> axis = rule.axis(int64_t(op.getAxis()), input.size());
  if (!indices || !axis)
    return;
  bool fits = indices->size() == input.size();
  for (int64_t d = 0; fits && d < int64_t(input.size()); ++d)
    fits = d == *axis || rule.atLeast(input[d], (*indices)[d]);
  if (!fits)
    return rule.fail("cannot index {0} with {1}", input, *indices);
  checkIndices(rule, op.getIndices(), input, *axis);
  rule.yield(*indices);
}

void amp::inferSelection(ShapeRule &rule) {
  TypeSwitch<Operation *>(rule.op)
      .Case<SplitOp, SliceOp, GatherOp, GatherElementsOp>([&](auto op) {
        if (const Shape *input = rule.shape(op.getInput()))
          infer(rule, op, *input);
      });
}
