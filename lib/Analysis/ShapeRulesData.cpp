// Shape rules for ops that make, measure or rearrange tensors.

#include "ShapeRule.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Geometry.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;
using namespace amp;

static SmallVector<Element, 0> toContents(ElementsAttr elements) {
  SmallVector<Element, 0> contents;
  if (toFloatSet(elements.getElementType())) {
    for (double value : getReals(elements))
      contents.push_back({{}, value});
    return contents;
  }
  bool isUnsigned = elements.getElementType().isUnsignedInteger();
  for (int64_t value : getInts(elements))
    contents.push_back({isUnsigned && value < 0 ? Dim() : Dim(value)});
  return contents;
}

/// The axes operand, which defaults to the first `count` axes.
static std::optional<Index> getAxes(ShapeRule &rule, Value axes, size_t count,
                                    size_t rank) {
  std::optional<Index> given =
      axes ? rule.ints(axes) : llvm::to_vector(llvm::seq(int64_t(count)));
  return given ? rule.axes(*given, rank) : std::nullopt;
}

/// For an op that changes the shape of operand 0, and not its elements.
static void reshape(ShapeRule &rule, Shape result) {
  rule.yield(std::move(result));
  if (rule.results[0].getStaticShape())
    rule.results[0].contents =
        rule.analysis.get(rule.op->getOperand(0)).contents;
}

static void infer(ShapeRule &rule, ReshapeOp op) {
  std::optional<Shape> target = rule.dims(op.getShape());
  if (!target)
    return;
  const Shape *input = rule.shape(op.getInput());
  Shape result = *target;
  Dim *free = nullptr, stated = 1, symbolic = 1;
  for (auto [axis, size] : llvm::enumerate(result)) {
    if (size.is(-1) && !free) {
      free = &size;
      continue;
    }
    if (size.getConstant().value_or(0) < 0)
      return rule.fail("has the invalid target {0}", *target);
    if (size.is(0) && !op.getAllowzero()) {
      if (input && axis >= input->size())
        return rule.fail("copies axis {0} of {1}, which has none", axis,
                         *input);
      size = input ? (*input)[axis] : Dim();
    }
    stated = stated * size;
    symbolic = symbolic * (size.getConstant() ? Dim(1) : size);
  }
  Dim volume = input ? product(*input) : Dim();
  if (free) {
    *free = volume.divideExactly(stated);
    // Runtimes take an empty tensor's free size from its other axes.
    if (!free->isKnown() && !volume.is(0) &&
        volume.divideExactly(symbolic).getConstant() &&
        stated.divideExactly(symbolic).getConstant())
      return rule.fail("cannot reshape {0} to {1}: its {2} elements are not a "
                       "multiple of {3}",
                       *input, *target, volume, stated);
  } else if (Dim gap = volume - stated;
             gap.getConstant()
                 ? !gap.is(0)
                 : (gap.isNonNegative() && !stated.is(0)) ||
                       ((gap * -1).isNonNegative() && !volume.is(0))) {
    // With symbols, only an empty tensor could make the two sides equal.
    return rule.fail("cannot reshape {0} ({1} elements) to {2} ({3} elements)",
                     *input, volume, result, stated);
  }
  reshape(rule, result);
}

static void infer(ShapeRule &rule, ConcatOp op) {
  const Shape *first = nullptr;
  Shape result;
  int64_t axis = 0;
  Dim length = 0;
  for (Value operand : op->getOperands()) {
    const Shape *shape = rule.shape(operand);
    if (!shape) {
      length = {};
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
    length = length + (*shape)[axis];
    SmallVector<std::string> differing;
    for (auto [d, known, size] : llvm::enumerate(result, *shape)) {
      if (int64_t(d) != axis && known.differs(size))
        differing.push_back(std::to_string(d));
      else if (!known.getConstant() && size.getConstant())
        known = size;
    }
    if (!differing.empty())
      return rule.fail(
          "joins along axis {0}, but {1} and {2} differ on {3} {4}", axis,
          *first, *shape, differing.size() > 1 ? "axes" : "axis",
          llvm::join(differing, " and "));
  }
  if (!first)
    return;
  result[axis] = length;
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
  auto real = [&](Value value) { return rule.at(value, 0).real; };
  auto start = real(op.getStart()), limit = real(op.getLimit()),
       delta = real(op.getDelta());
  Dim first = rule.at(op.getStart(), 0).integer;
  Dim step = rule.at(op.getDelta(), 0).integer;
  if (step.is(0) || delta == 0.0)
    return rule.fail("has a step of 0");
  Dim count;
  if (start && limit && delta) {
    double steps = std::ceil((*limit - *start) / *delta);
    count = std::abs(steps) < 0x1p62 ? Dim(int64_t(steps)) : Dim();
  } else {
    Dim sign = step.isNonNegative() ? 1 : -1;
    Dim distance = (rule.at(op.getLimit(), 0).integer - first) * sign;
    count = rule.symbols.floorDiv(distance + step * sign - 1, step * sign);
  }
  rule.yield({count.getConstant().value_or(0) < 0 ? Dim(0) : count});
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

static void infer(ShapeRule &rule, FlattenOp op, const Shape &input) {
  auto axis = static_cast<int64_t>(op.getAxis());
  if (op.getAxis() != input.size())
    axis = rule.axis(axis, input.size()).value_or(0);
  reshape(rule, {product(ArrayRef(input).take_front(axis)),
                 product(ArrayRef(input).drop_front(axis))});
}

static void infer(ShapeRule &rule, SqueezeOp op, const Shape &input) {
  std::optional<Index> axes = getAxes(rule, op.getAxes(), 0, input.size());
  if (!axes || (axes->empty() && !ShapeFacts{input}.getStaticShape()))
    return;
  Shape result;
  for (auto [axis, size] : llvm::enumerate(input)) {
    if (axes->empty() ? !size.is(1) : !llvm::is_contained(*axes, int64_t(axis)))
      result.push_back(size);
    else if (size.differs(1))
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
  if (std::optional<Shape> target = rule.dims(op.getShape()))
    rule.yield(rule.broadcast(input, *target));
  rule.fillFrom(op.getInput(), [](Index &) {});
}

static void infer(ShapeRule &rule, TileOp op, const Shape &input) {
  Shape result = rule.dims(op.getRepeats()).value_or(Shape(input.size()));
  if (result.size() != input.size())
    return rule.fail("has {0} repeats for {1}", result.size(), input);
  for (auto [size, original] : llvm::zip(result, input))
    size = size * original;
  rule.yield(result);
}

static void infer(ShapeRule &rule, SplitOp op, const Shape &input) {
  std::optional<int64_t> axis = rule.axis(int64_t(op.getAxis()), input.size());
  int64_t parts = op.getNumResults();
  if (!axis || !parts)
    return;
  const Dim &length = input[*axis];
  Shape sizes(parts, rule.symbols.floorDiv(length + parts - 1, parts));
  sizes.back() = length - sizes.front() * (parts - 1);
  if (op.getSizes())
    sizes = rule.dims(op.getSizes()).value_or(Shape(parts));
  if (int64_t(sizes.size()) != parts)
    return rule.fail("has {0} sizes for {1} results", sizes.size(), parts);
  Dim offset = 0;
  for (auto [part, size] : llvm::enumerate(sizes)) {
    Shape result = input;
    result[*axis] = size;
    rule.yield(result, part);
    if (std::optional<int64_t> start = offset.getConstant())
      rule.fillFrom(op.getInput(), [&](Index &i) { i[*axis] += *start; }, part);
    offset = offset + size;
  }
  if (offset.differs(length))
    rule.fail("splits axis {0} of {1} into parts that add up to {2}", *axis,
              input, offset);
}

static void infer(ShapeRule &rule, SliceOp op, const Shape &input) {
  rule.yield(Shape(input.size()));
  auto starts = rule.dims(op.getStarts()), ends = rule.dims(op.getEnds());
  if (!starts || !ends)
    return;
  size_t count = starts->size();
  auto axes = getAxes(rule, op.getAxes(), count, input.size());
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
    if (size && start && end && step) {
      ranges[axis] = resolveSlice(*size, *start, *end, *step);
      result[axis] = ranges[axis].count;
    } else if (!from.is(0) || !by.is(1) ||
               !(end.value_or(0) >= INT32_MAX || to.equals(input[axis]))) {
      result[axis] = {}; // The bounds may be clamped.
    }
  }
  rule.yield(result);
  rule.fillFrom(op.getInput(), [&](Index &index) {
    for (auto [position, range] : llvm::zip(index, ranges))
      position = range.start + position * range.step;
  });
}

static void infer(ShapeRule &rule, GatherOp op, const Shape &input) {
  const Shape *indices = rule.shape(op.getIndices());
  std::optional<int64_t> axis = rule.axis(int64_t(op.getAxis()), input.size());
  if (!indices || !axis)
    return;
  std::optional<int64_t> size = input[*axis].getConstant();
  for (int64_t index : rule.ints(op.getIndices()).value_or(Index()))
    if (size && !normalizeAxis(index, *size))
      return rule.fail("takes index {0} on axis {1} of {2}", index, *axis,
                       input);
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
  if (!indices || !rule.axis(int64_t(op.getAxis()), input.size()))
    return;
  bool fits = indices->size() == input.size();
  for (auto [d, wanted, size] :
       llvm::zip(llvm::seq<int64_t>(0, INT_MAX), *indices, input))
    fits &= d == normalizeAxis(int64_t(op.getAxis()), int64_t(input.size())) ||
            (wanted - size).getConstant().value_or(0) <= 0;
  if (!fits)
    return rule.fail("cannot index {0} with {1}", input, *indices);
  rule.yield(*indices);
}

static void infer(ShapeRule &rule, PadOp op, const Shape &input) {
  std::optional<Shape> pads = rule.dims(op.getPads());
  auto axes = getAxes(rule, op.getAxes(), input.size(), input.size());
  if (!pads || !axes)
    return rule.yield(Shape(input.size()));
  if (pads->size() != 2 * axes->size())
    return rule.fail("has {0} pads for {1} axes", pads->size(), axes->size());
  Shape result = input;
  for (auto [i, axis] : llvm::enumerate(*axes))
    result[axis] = input[axis] + (*pads)[i] + (*pads)[i + axes->size()];
  rule.yield(result);
}

static void infer(ShapeRule &rule, ResizeOp op, const Shape &input) {
  Shape result(input.size());
  auto sizes = rule.dims(op.getSizes());
  auto scales = op.getScales() ? rule.reals(op.getScales()) : std::nullopt;
  if (sizes && !sizes->empty()) {
    result = *sizes;
  } else if (scales && !scales->empty() &&
             op.getCoordinateTransformationMode() != "tf_crop_and_resize") {
    result.resize(scales->size());
    for (auto [size, original, scale] : llvm::zip(result, input, *scales)) {
      if (!(scale > 0 && scale < 0x1p24))
        return rule.fail("has the invalid scale {0}", scale);
      // Runtimes multiply in f32, where 10 * 0.7 reaches 7.
      if (std::optional<int64_t> constant = original.getConstant())
        size = static_cast<int64_t>(float(*constant) * float(scale));
      else if (scale == std::floor(scale))
        size = original * static_cast<int64_t>(scale);
    }
  }
  if (result.size() != input.size())
    return rule.fail("has {0} sizes or scales for {1}", result.size(), input);
  rule.yield(result);
}

void amp::inferDataShape(ShapeRule &rule) {
  TypeSwitch<Operation *>(rule.op)
      .Case([&](ConstantOp op) {
        rule.yield(llvm::to_vector_of<Dim, 4>(op.getType().getShape()));
        if (op.getValue().getNumElements() <= kMaxContents)
          rule.results[0].contents = toContents(op.getValue());
      })
      .Case([&](ConstantOfShapeOp op) {
        rule.results[0].shape = rule.dims(op.getShape());
        rule.fill([&](const Index &) { return toContents(op.getValue())[0]; });
      })
      .Case([&](SizeOp op) {
        rule.yield({});
        if (const Shape *input = rule.shape(op.getInput()))
          rule.fill([&](const Index &) { return Element{product(*input)}; });
      })
      .Case<ReshapeOp, ConcatOp, RangeOp>([&](auto op) { infer(rule, op); })
      .Case<ShapeOp, FlattenOp, SqueezeOp, UnsqueezeOp, TransposeOp, ExpandOp,
            TileOp, SplitOp, SliceOp, GatherOp, GatherElementsOp, PadOp,
            ResizeOp>([&](auto op) {
        if (const Shape *input = rule.shape(op.getInput()))
          infer(rule, op, *input);
      });
}
