// Shape rules for ops that make, measure, join or enlarge tensors.

#include "Rule.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Geometry.h"
#include "llvm/ADT/TypeSwitch.h"

#include <bit>
#include <cmath>

using namespace mlir;
using namespace amp;

static SmallVector<Element, 0> toContents(ShapeRule &rule,
                                          ElementsAttr elements) {
  SmallVector<Element, 0> contents;
  contents.reserve(elements.getNumElements());
  bool isUnsigned = elements.getElementType().isUnsignedInteger();
  if (toFloatSet(elements.getElementType()))
    for (double value : getReals(elements))
      contents.push_back({{}, value});
  else
    for (int64_t value : getInts(elements))
      contents.push_back({isUnsigned && value < 0 ? Dim() : Dim(value)});
  if (rule.keepsHistory())
    for (Element &element : contents)
      element.integer = rule.record(
          element.integer, {.kind = SizeStep::Kind::Literal, .value = element});
  return contents;
}

static void infer(ShapeRule &rule, ConcatOp op) {
  const Shape *first = nullptr;
  Shape result, lengths;
  int64_t axis = 0;
  llvm::SmallSetVector<size_t, 2> doubted;
  for (Value operand : op->getOperands()) {
    const Shape *shape = rule.shape(operand);
    if (!shape) {
      lengths.emplace_back();
      continue;
    }
    if (!first) {
      result = *(first = shape);
      axis = rule.axis(op.getAxisAttr().getInt(), shape->size()).value_or(-1);
    }
    if (axis < 0)
      return;
    if (shape->size() != result.size())
      return rule.fail("joins {0} and {1}, whose ranks differ", *first, *shape);
    lengths.push_back((*shape)[axis]);
    SmallVector<std::string> differing;
    for (auto [d, known, size] : llvm::enumerate(result, *shape)) {
      if (int64_t(d) != axis && !rule.agree(known, size)) {
        differing.push_back(std::to_string(d));
        doubted.insert(d);
      } else if (!known.getConstant() && size.getConstant()) {
        known = size;
      }
    }
    if (!differing.empty())
      rule.fail("joins along axis {0}, but {1} and {2} differ on {3} {4}", axis,
                *first, *shape, differing.size() > 1 ? "axes" : "axis",
                llvm::join(differing, " and "));
  }
  if (!first)
    return;
  // The mistake may be the axis, if joining along the one that differs works.
  if (doubted.size() == 1 && llvm::all_of(lengths, [&](const Dim &length) {
        return !length.differs(lengths.front());
      }))
    doubted.insert(axis);
  Dim length = 0;
  for (const Dim &each : lengths)
    length = length + each;
  result[axis] =
      rule.keepsHistory()
          ? rule.record(length, {.how = rule.join(lengths, "+")}, lengths)
          : length;
  for (size_t d : doubted)
    result[d] = {};
  rule.survivesError = true;
  rule.yield(result);
  if (llvm::none_of(op->getOperands(),
                    [&](Value v) { return rule.hasContents(v); }))
    return;
  rule.fill([&](Index index) {
    for (Value operand : op->getOperands()) {
      int64_t size = (*rule.shape(operand))[axis].getConstant().value_or(0);
      if (index[axis] < size)
        return rule.at(operand, index);
      index[axis] -= size;
    }
    return Element();
  });
}

static void infer(ShapeRule &rule, RangeOp op) {
  Element start = rule.at(op.getStart(), 0), limit = rule.at(op.getLimit(), 0),
          delta = rule.at(op.getDelta(), 0);
  Dim first = getWhole(start), end = getWhole(limit), step = getWhole(delta);
  if (step.is(0))
    return rule.fail("has a step of 0");
  Dim count;
  if (start.real && limit.real && delta.real) {
    double steps = std::ceil((*limit.real - *start.real) / *delta.real);
    count = std::abs(steps) < 0x1p62 ? Dim(int64_t(steps)) : Dim();
  } else if (step.isNonNegative() || (step * -1).isNonNegative()) {
    Dim sign = step.isNonNegative() ? 1 : -1;
    count = rule.symbols.floorDiv((end - first + step) * sign - 1, step * sign);
  }
  if (!count.isNonNegative())
    count = rule.symbols.compute(
        "max(" + rule.symbols.format(count) + ", 0)", count,
        [](ArrayRef<int64_t> x) { return std::max<int64_t>(x[0], 0); });
  count = rule.derive(count, {first, end}, "from {0} to {1}", first, end);
  rule.yield({count});
  if (!getElementType(op).isInteger())
    return;
  if (step.is(1))
    rule.results[0].limit = end;
  if (first.isKnown())
    rule.fill([&](Index index) { return Element{first + step * index[0]}; });
}

static void infer(ShapeRule &rule, ShapeOp op, const Shape &input) {
  auto rank = static_cast<int64_t>(input.size());
  SliceRange range = resolveSlice(rank, int64_t(op.getStart()),
                                  int64_t(op.getEnd().value_or(rank)), 1);
  rule.yield({range.count});
  rule.fill(
      [&](Index index) { return Element{input[range.start + index[0]]}; });
}

static void infer(ShapeRule &rule, TransposeOp op, const Shape &input) {
  Index perm = llvm::to_vector(llvm::reverse(llvm::seq(int64_t(input.size()))));
  if (auto given = op.getPerm()) {
    if (!std::ranges::is_permutation(*given, perm))
      return rule.fail("has a perm that does not permute the axes of {0}",
                       input);
    perm.assign(given->begin(), given->end());
  }
  rule.yield(llvm::map_to_vector<4>(perm, [&](int64_t d) { return input[d]; }));
  rule.fillFrom(op.getInput(), [&](Index &index) {
    for (auto [from, position] : llvm::zip(perm, Index(index)))
      index[from] = position;
  });
}

static void infer(ShapeRule &rule, ExpandOp op, const Shape &input) {
  std::optional<Shape> target = rule.dims(op.getShape());
  if (!target)
    return;
  rule.yield(rule.broadcast(input, *target));
  rule.survivesError = true;
  rule.results[0].limit = rule.get(op.getInput()).limit;
  rule.fillFrom(op.getInput(), [](Index &) {});
}

static void infer(ShapeRule &rule, TileOp op, const Shape &input) {
  Shape result = rule.dims(op.getRepeats()).value_or(Shape(input.size()));
  if (result.size() != input.size())
    return rule.fail("has {0} repeats for {1}", result.size(), input);
  for (auto [size, original] : llvm::zip(result, input))
    size = rule.multiply({original, size});
  rule.yield(result);
  rule.fillFrom(op.getInput(), [&](Index &index) {
    for (auto [position, size] : llvm::zip(index, input))
      position %= size.getConstant().value_or(1);
  });
}

static void infer(ShapeRule &rule, PadOp op, const Shape &input) {
  std::optional<Shape> pads = rule.dims(op.getPads());
  auto axes = rule.axesOr(op.getAxes(), input.size(), input.size());
  if (!pads || !axes)
    return rule.yield(Shape(input.size()));
  if (pads->size() != 2 * axes->size())
    return rule.fail("has {0} pads for {1} axes", pads->size(), axes->size());
  Shape result = input;
  for (auto [i, axis] : llvm::enumerate(*axes)) {
    const Dim &size = input[axis], &before = (*pads)[i],
              &after = (*pads)[i + axes->size()];
    Dim padded = size + before + after;
    result[axis] =
        rule.derive(padded, {size, before, after}, "{0} padded by {1} and {2}",
                    size, before, after);
    if (!padded.getConstant() && !(before + after).isNonNegative())
      rule.atLeast(padded, 0);
  }
  rule.yield(result);
}

Dim amp::scaleSize(Symbols &symbols, const Dim &size, const Element &scale) {
  // A power of two, and a whole number, scale exactly.
  for (int64_t divisor = 1; scale.real && divisor <= 64; divisor *= 2)
    if (Dim factor = getWhole({{}, *scale.real * static_cast<double>(divisor)});
        factor.isKnown() && !size.getConstant())
      return symbols.floorDiv(size * factor, divisor);
  auto [bits, name] = getBits(symbols, scale);
  return symbols.compute(
      "floor(" + symbols.formatOperand(size) + "*" + name + ")", {size, bits},
      [](ArrayRef<int64_t> x) -> std::optional<int64_t> {
        // Runtimes multiply in f32, where 10 * 0.7 reaches 7.
        float scaled = static_cast<float>(x[0]) *
                       static_cast<float>(std::bit_cast<double>(x[1]));
        return scaled >= 0 && scaled < 0x1p62F
                   ? std::optional(static_cast<int64_t>(scaled))
                   : std::nullopt;
      });
}

static void infer(ShapeRule &rule, ResizeOp op) {
  std::optional<Shape> sizes = rule.dims(op.getSizes());
  const auto &scales = rule.get(op.getScales()).contents;
  bool hasSizes = sizes && !sizes->empty();
  bool hasScales = scales && !scales->empty() &&
                   op.getCoordinateTransformationMode() != "tf_crop_and_resize";
  if (!hasSizes && !hasScales) {
    if (const Shape *input = rule.shape(op.getInput()))
      rule.yield(Shape(input->size()));
    return;
  }
  size_t count = hasSizes ? sizes->size() : scales->size();
  Shape result = rule.shapeOr(op.getInput(), count);
  if (count != result.size())
    return rule.fail("has {0} sizes or scales for {1}", count, result);
  if (hasSizes)
    return rule.yield(*sizes);
  for (auto [size, scale] : llvm::zip(result, *scales)) {
    if (scale.real && !(*scale.real > 0 && *scale.real < 0x1p24))
      return rule.fail("has the invalid scale {0}", *scale.real);
    size = rule.derive(scaleSize(rule.symbols, size, scale),
                       {size, scale.integer}, "{0} at a scale of {1}", size,
                       getBits(rule.symbols, scale).second);
  }
  rule.yield(result);
}

/// No size can follow from its elements, which take long to list.
static bool isWeightOfLayers(ConstantOp op) {
  static constexpr int64_t kMostScales = 8;
  auto isLayer = llvm::IsaPred<ConvOp, GemmOp, LayerNormOp, MatmulOp>;
  return op.getValue().getNumElements() > kMostScales && !op->use_empty() &&
         llvm::all_of(op->getUsers(), [&](Operation *user) {
           if (!isa<AddOp>(user))
             return isLayer(user);
           return llvm::any_of(user->getOperands(), [&](Value term) {
             return term.getDefiningOp() && isLayer(term.getDefiningOp());
           });
         });
}

void amp::inferDataShape(ShapeRule &rule) {
  TypeSwitch<Operation *>(rule.op)
      .Case([&](ConstantOp op) {
        rule.yield(llvm::to_vector_of<Dim, 4>(op.getType().getShape()));
        if (op.getValue().getNumElements() <= kMaxContents &&
            !isWeightOfLayers(op))
          rule.results[0].contents = toContents(rule, op.getValue());
      })
      .Case([&](ConstantOfShapeOp op) {
        rule.results[0].shape = rule.dims(op.getShape());
        for (const Dim &size : rule.results[0].shape.value_or(Shape()))
          if (size.isKnown() && !size.getConstant())
            rule.atLeast(size, 0);
        rule.fill(
            [&](const Index &) { return toContents(rule, op.getValue())[0]; });
      })
      .Case([&](SizeOp op) {
        rule.yield({});
        if (const Shape *input = rule.shape(op.getInput()))
          rule.fill(
              [&](const Index &) { return Element{rule.multiply(*input)}; });
      })
      .Case<ConcatOp, RangeOp, ResizeOp>([&](auto op) { infer(rule, op); })
      .Case([&](TransposeOp op) {
        if (rule.shape(op.getInput()) || op.getPerm())
          infer(
              rule, op,
              rule.shapeOr(op.getInput(),
                           op.getPerm().value_or(ArrayRef<int64_t>()).size()));
      })
      .Case<ShapeOp, ExpandOp, TileOp, PadOp>([&](auto op) {
        if (const Shape *input = rule.shape(op.getInput()))
          infer(rule, op, *input);
      });
}
