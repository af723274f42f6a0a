// Picks the rule for an op, and has those for ops that make or move values.

#include "Ranges/Transfer.h"

#include "Roles.h"
#include "amp/Dialect/Likeness.h"
#include "amp/Dialect/Names.h"

#include <cmath>

using namespace mlir;
using namespace amp;

/// No axis is longer than a 32-bit index can reach.
static constexpr double kLongestAxis = 0x1p31;
static constexpr Range kZeroRange{{0, 0}, {0, 0}, Origin::Constant, true};

Range amp::join(const Range &a, const Range &b) {
  return {hull(a.bounds, b.bounds), hull(a.likely, b.likely),
          std::max(a.origin, b.origin), a.whole && b.whole,
          a.hasSentinel || b.hasSentinel ||
              (a != b && (isSentinel(a) || isSentinel(b)))};
}

bool amp::isSentinel(const Range &range) {
  return range.origin == Origin::Constant &&
         range.bounds.lo == range.bounds.hi &&
         range.likely.peak() >= Range::kHuge;
}

Range amp::dropSentinel(Range range) {
  if (std::exchange(range.hasSentinel, false))
    range.likely = clamp(range.likely, kOrdinaryInterval);
  return range;
}

Range amp::getRangeOfType(Type type, Origin origin) {
  auto integer = dyn_cast<IntegerType>(getElementType(type));
  if (!integer)
    return {.origin = origin};
  double span = std::ldexp(1, static_cast<int>(integer.getWidth()));
  Interval bounds = integer.isUnsigned() || integer.getWidth() == 1
                        ? Interval{0, span - 1}
                        : Interval{-span / 2, span / 2 - 1};
  // Most integers that meet floats are masks. The guard on integers covers the
  // others, by their bounds.
  return {bounds, {0, 1}, origin, true};
}

Range amp::getRangeOfInput(Operation *op, unsigned index,
                           function_ref<Range(Value)> get) {
  OperandRange inputs = getInputs(op);
  if (index < inputs.size())
    return get(inputs[index]);
  if (index >= countInputs(op))
    return {};
  double number = getDescriber(op)->getHeldInputs(op)[index - inputs.size()];
  if (std::isnan(number))
    return {};
  double likely = std::isinf(number) ? 0 : number;
  return {{number, number},
          {likely, likely},
          Origin::Constant,
          number == std::floor(number)};
}

unsigned amp::countInputs(Operation *op) {
  const PrecisionDialectInterface *describer = getDescriber(op);
  return getInputs(op).size() +
         (describer ? describer->getHeldInputs(op).size() : 0);
}

bool amp::hasInput(Operation *op, unsigned index) {
  OperandRange inputs = getInputs(op);
  return index < inputs.size() ? !isa<NoneType>(inputs[index].getType())
                               : index < countInputs(op);
}

/// Sizes, and whatever else the shape analysis has followed.
static std::optional<Range> getRangeOfSizes(Value value,
                                            const ShapeAnalysis &shapes) {
  const auto &contents = shapes.get(value).contents;
  if (!contents || contents->empty() || !getElementType(value).isInteger())
    return std::nullopt;
  std::optional<Range> range;
  for (const Element &element : *contents) {
    const Dim &size = element.integer;
    if (!size.getConstant() && !size.isNonNegative())
      return std::nullopt;
    double guess = size.getConstant() ? static_cast<double>(*size.getConstant())
                                      : shapes.getSymbols().estimate(size);
    Range one{size.getConstant() ? Interval{guess, guess}
                                 : Interval{1, Interval::kInfinity},
              {guess, guess},
              Origin::Count,
              true};
    range = join(range.value_or(one), one);
  }
  return range;
}

/// Narrow integers wrap round. Wide ones are taken not to, since sizes and
/// indices never do.
static Range fitInteger(Range range, Type type) {
  Range limits = getRangeOfType(type, range.origin);
  Interval bounds{std::floor(range.bounds.lo), std::ceil(range.bounds.hi)};
  if (type.isInteger(1) || (type.getIntOrFloatBitWidth() < 32 &&
                            hull(bounds, limits.bounds) != limits.bounds))
    return limits;
  return {clamp(bounds, limits.bounds), range.likely, range.origin, true};
}

static Range getRangeOfCast(Range input, Type to) {
  if (!to.isInteger())
    return input;
  input.origin = std::min(input.origin, Origin::Count);
  return fitInteger(input, to);
}

static std::optional<Range> getRangeOfMove(const Transfer &rule) {
  Operation *op = rule.op;
  if (SmallVector<Value, 2> picked = getPickedOperands(op); !picked.empty()) {
    Range range = rule.get(picked.front());
    for (Value other : llvm::drop_begin(picked))
      range = join(range, rule.get(other));
    return picksExtremes(op) ? dropSentinel(range) : range;
  }
  if (isForeign(op, {"OneHot"}) && op->getNumOperands() == 3)
    return rule.operand(2);
  if (auto pad = dyn_cast<PadOp>(op))
    return join(rule.operand(0),
                pad.getFill() ? rule.get(pad.getFill()) : kZeroRange);
  if (isLike<PadOp>(op))
    return join(rule.operand(0), rule.operand(countInputs(op) - 1));
  if (isForeign(op, {"CenterCropPad", "Trilu"}))
    return join(rule.operand(0), kZeroRange);
  if (isa<ForeignOp>(op) && getOpType(op) == "SequenceEmpty")
    return kZeroRange;

  auto resize = dyn_cast<ResizeOp>(op);
  bool averages =
      isLike<AveragePoolOp, GlobalAveragePoolOp>(op) ||
      (resize && resize.getMode() != "cubic" &&
       resize.getCoordinateTransformationMode() != "tf_crop_and_resize");
  if (!averages && !isLike<ResizeOp>(op) &&
      !isForeign(op, {"Dropout", "GridSample", "Resize", "RoiAlign",
                      "RotaryEmbedding", "Upsample"}))
    return std::nullopt;
  Range range = rule.operand(0);
  range.whole = false;
  if (isLike<AveragePoolOp>(op))
    range.bounds = hull(range.bounds, kZeroRange.bounds);
  else if (!averages)
    range.bounds = {};
  return range;
}

static std::optional<Range> getRangeOfFirstResult(const Transfer &rule) {
  Operation *op = rule.op;
  Type element = getElementType(op->getResult(0));
  if (isLike<CastOp>(op) || isForeign(op, {"CastLike"}))
    return getRangeOfCast(rule.operand(0), element);
  if (isLike<ShapeOp, SizeOp>(op))
    return Range{
        {1, Interval::kInfinity}, {1, Symbols::kGuess}, Origin::Count, true};
  if (isLike<ArgMaxOp, ArgMinOp>(op))
    return Range{{0, kLongestAxis}, {0, Symbols::kGuess}, Origin::Count, true};
  if (isa<RangeOp>(op)) {
    Range range = join(rule.operand(0), rule.operand(1));
    range.whole = rule.operand(0).whole && rule.operand(2).whole;
    range.origin = Origin::Count;
    return range;
  }
  if (std::optional<Range> moved = getRangeOfMove(rule))
    return moved;
  if (element.isInteger(1))
    return std::nullopt;
  if (isContraction(op))
    return rule.ofContraction();
  if (isNormalization(op))
    return rule.ofNormalization();
  std::optional<Range> range = rule.ofPointwise();
  if (!range)
    range = rule.ofReduction();
  if (!range)
    return std::nullopt;
  if (range->origin == Origin::IntegerInput)
    range->origin = Origin::Count;
  return element.isInteger() ? fitInteger(*range, element) : range;
}

Range Transfer::apply(OpResult result) const {
  auto precise = dyn_cast<PrecisionOpInterface>(op);
  if (ElementsAttr payload = isConstant(op) ? getAnyConstant(result)
                             : precise      ? precise.getPayload()
                                            : nullptr)
    return constants.get(payload).range;

  bool isInteger = getElementType(result).isInteger();
  std::optional<Range> range;
  if (result.getResultNumber() == 0 || isa<SplitOp>(op))
    range = getRangeOfFirstResult(*this);
  if (std::optional<Range> sizes = getRangeOfSizes(result, shapes);
      sizes && (!range || sizes->bounds.lo == sizes->bounds.hi ||
                isa<ShapeOp, SizeOp>(op)))
    range = sizes;
  if (!range) {
    Origin origin = isInteger ? Origin::Count : Origin::FloatInput;
    for (Value input : getInputs(op))
      if (!isInteger)
        origin = std::max(origin, get(input).origin);
    return getRangeOfType(result.getType(), origin);
  }
  // The estimate stays finite, so that arithmetic on it gives no NaN.
  range->likely = clamp(clamp(range->likely, range->bounds), {-1e150, 1e150});
  if (std::isinf(range->bounds.gap()))
    range->likely = kZeroRange.likely;
  return *range;
}
