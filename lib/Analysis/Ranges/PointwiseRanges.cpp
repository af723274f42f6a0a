// The ranges of ops that work element by element.

#include "Ranges/Transfer.h"
#include "Roles.h"
#include "amp/Dialect/Likeness.h"

#include <cmath>

using namespace mlir;
using namespace amp;

/// Up to here a factor that is no constant is taken to leave the scale alone.
/// Otherwise the estimate would grow with each gate and each coupling layer.
static constexpr double kNeutralFactor = 64;

/// For a function that never falls.
template <typename Function>
static Range mapRising(Range x, Function f, bool whole = false) {
  return {{f(x.bounds.lo), f(x.bounds.hi)},
          {f(x.likely.lo), f(x.likely.hi)},
          x.origin,
          whole};
}

/// For GELU and its kin, which lie between `least` and relu(x).
static Range mapRectifying(Range x, double least) {
  auto limit = [&](Interval in) {
    return Interval{in.lo >= 0 ? 0 : least, std::max(in.hi, 0.0)};
  };
  return {limit(x.bounds), limit(x.likely), x.origin};
}

static Range negateRange(Range x) {
  return {-x.bounds, -x.likely, x.origin, x.whole, x.hasSentinel};
}

static Range addRanges(Range a, Range b) {
  Range sum{a.bounds + b.bounds, a.likely + b.likely,
            std::max(a.origin, b.origin), a.whole && b.whole,
            a.hasSentinel || b.hasSentinel};
  if (std::min(a.origin, b.origin) < Origin::FloatInput)
    return sum;
  // Activations do not peak together, so a residual stream grows as a root.
  auto reach = [](double x, double y) {
    return x > 0 && y > 0 ? std::hypot(x, y) : x + y;
  };
  sum.likely = clamp(
      {-reach(-a.likely.lo, -b.likely.lo), reach(a.likely.hi, b.likely.hi)},
      sum.likely);
  return sum;
}

static Range multiplyRanges(Range a, Range b) {
  Range product{a.bounds * b.bounds, a.likely * b.likely,
                std::max(a.origin, b.origin), a.whole && b.whole,
                a.hasSentinel || b.hasSentinel};
  if (a.origin == Origin::Constant)
    std::swap(a, b);
  if (b.origin == Origin::Constant && a.origin != Origin::Constant) {
    product.hasSentinel |=
        isSentinel(b) && a.origin != Origin::Layer && a.likely.peak() <= 1;
    // Integers are scaled down because they are large, as audio samples are.
    if (a.origin <= Origin::Count && a.bounds.peak() > 1 && b.likely.peak() < 1)
      product.likely = hull(product.likely, kOrdinaryInterval);
    else if (rescalesChannels(b.bounds))
      product.likely = a.likely * Interval{b.bounds.gap(), b.bounds.gap()};
  }
  double lesser = std::min(a.likely.peak(), b.likely.peak());
  if (std::min(a.origin, b.origin) >= Origin::FloatInput && lesser > 1 &&
      lesser <= kNeutralFactor)
    product.likely = product.likely * Interval{1 / lesser, 1 / lesser};
  return product;
}

/// A divisor near zero is the epsilon guard's concern, so the estimate divides
/// by the divisor's peak.
static Range invertRange(Range x) {
  double peak = x.likely.peak();
  bool isNeutral = peak == 0 || (x.origin >= Origin::FloatInput && peak > 1 &&
                                 peak <= kNeutralFactor);
  double scale = isNeutral ? 1 : 1 / peak;
  return {reciprocal(x.bounds),
          {x.likely.lo < 0 ? -scale : scale, x.likely.hi < 0 ? -scale : scale},
          x.origin};
}

static Range raiseRange(Range base, Range exponent) {
  Range power{pow(base.bounds, exponent.bounds), kOrdinaryInterval,
              std::max(base.origin, exponent.origin),
              base.whole && exponent.whole && exponent.bounds.lo >= 0};
  if (exponent.origin >= Origin::FloatInput)
    return power;
  if (exponent.likely.lo >= 0)
    power.likely = pow(base.likely, exponent.likely);
  else if (double peak = base.likely.peak(); peak > 0)
    power.likely = pow({peak, peak}, exponent.likely);
  return power;
}

static Range pickRange(Range a, Range b, bool greater) {
  auto pick = [&](Interval x, Interval y) {
    return greater ? Interval{std::max(x.lo, y.lo), std::max(x.hi, y.hi)}
                   : Interval{std::min(x.lo, y.lo), std::min(x.hi, y.hi)};
  };
  // An infinite limit is none, and the estimate leaves infinities out.
  return {pick(a.bounds, b.bounds),
          std::isinf(b.bounds.gap()) ? a.likely : pick(a.likely, b.likely),
          std::max(a.origin, b.origin), a.whole && b.whole};
}

/// 1 - m and m - 1 show that the input m is a mask, not a count or a feature.
static std::optional<Range> getRangeOfFlippedMask(const Transfer &rule) {
  for (unsigned side : {0U, 1U}) {
    Value mask = rule.op->getOperand(side);
    Origin origin = rule.get(mask).origin;
    if (rule.operand(1 - side).bounds == Interval{1, 1} &&
        (origin == Origin::IntegerInput ||
         (origin == Origin::FloatInput &&
          isa<BlockArgument>(skipReshaping(mask)))))
      return Range{rule.operand(0).bounds - rule.operand(1).bounds,
                   side ? Interval{0, 1} : Interval{-1, 0}};
  }
  return std::nullopt;
}

static std::optional<Range> getRangeOfActivation(Operation *op, Range x) {
  auto within = [&](Interval limits) {
    return Range{limits, limits, x.origin};
  };
  auto leaky = [&](double slope) {
    Range zero{{0, 0}, {0, 0}};
    Range below = pickRange(x, zero, false), range = pickRange(x, zero, true);
    return Range{hull(range.bounds, below.bounds * Interval{slope, slope}),
                 hull(range.likely, below.likely * Interval{slope, slope}),
                 x.origin};
  };
  if (isLike<ReluOp>(op))
    return mapRising(x, [](double v) { return std::max(v, 0.0); }, x.whole);
  if (isLike<SigmoidOp>(op))
    return mapRising(x, [](double v) { return 1 / (1 + std::exp(-v)); });
  if (isLike<TanhOp>(op))
    return mapRising(x, [](double v) { return std::tanh(v); });
  if (isLike<ErfOp>(op))
    return mapRising(x, [](double v) { return std::erf(v); });
  if (isLike<SoftplusOp>(op))
    return mapRising(x, [](double v) {
      return std::max(v, 0.0) + std::log1p(std::exp(-std::abs(v)));
    });
  if (isLike<SinOp, CosOp, SoftsignOp>(op))
    return within({-1, 1});
  if (isLike<HardSigmoidOp, SoftmaxOp>(op))
    return within({0, 1});
  if (isLike<LogSoftmaxOp>(op))
    return Range{-kNonNegative, x.likely - x.likely, x.origin};
  if (isLike<GeluOp>(op))
    return mapRectifying(x, -0.171);
  if (isLike<HardSwishOp>(op))
    return mapRectifying(x, -0.375);
  if (auto relu = dyn_cast<LeakyReluOp>(op))
    return leaky(relu.getAlpha().convertToDouble());
  if (isLike<EluOp, LeakyReluOp, PreluOp>(op) ||
      isForeign(op, {"Celu", "Mish", "Selu", "Swish", "ThresholdedRelu"}))
    return Range{{}, x.likely, std::max(x.origin, Origin::FloatInput)};
  return std::nullopt;
}

static std::optional<Range> getRangeOfUnary(Operation *op, Range x) {
  if (isLike<ReciprocalOp>(op))
    return invertRange(x);
  if (isLike<NegOp>(op))
    return negateRange(x);
  if (isLike<AbsOp>(op))
    return Range{abs(x.bounds), abs(x.likely), x.origin, x.whole};
  if (isLike<SignOp>(op))
    return Range{{-1, 1}, {-1, 1}, x.origin, true};
  if (isLike<FloorOp, CeilOp, RoundOp>(op))
    return Range{{std::floor(x.bounds.lo), std::ceil(x.bounds.hi)},
                 {std::floor(x.likely.lo), std::ceil(x.likely.hi)},
                 x.origin,
                 true};
  if (isLike<SqrtOp>(op))
    return mapRising(x, [](double v) { return std::sqrt(std::max(v, 0.0)); });
  if (isLike<ExpOp>(op)) {
    // Models keep an exponent small by means that no interval shows.
    x.likely = clamp(x.likely, kOrdinaryInterval);
    return mapRising(x, [](double v) { return std::exp(v); });
  }
  if (isLike<LogOp>(op)) {
    Range log =
        mapRising(x, [](double v) { return std::log(std::max(v, 0.0)); });
    log.likely = kOrdinaryInterval;
    return log;
  }
  return getRangeOfActivation(op, x);
}

static std::optional<Range> getRangeOfArithmetic(const Transfer &rule) {
  Operation *op = rule.op;
  Range x = rule.operand(0);
  auto fold = [&](auto combine) {
    Range range = x;
    for (Value other : getInputs(op).drop_front())
      range = combine(range, rule.get(other));
    return range;
  };
  if (isLike<AddOp, SumOp>(op))
    return fold(addRanges);
  if (isLike<SubOp>(op))
    return getRangeOfFlippedMask(rule).value_or(
        addRanges(x, negateRange(rule.operand(1))));
  if (isLike<MeanOp>(op)) {
    Range mean = fold(join);
    mean.whole = false;
    return mean;
  }
  if (isLike<MulOp>(op))
    return multiplyRanges(x, rule.operand(1));
  if (isLike<DivOp>(op)) {
    Range quotient = multiplyRanges(x, invertRange(rule.operand(1)));
    // Dividing by an activation normalises, whatever the two estimates say.
    if (rule.operand(1).origin == Origin::Layer)
      quotient.likely =
          hull(quotient.likely, clamp(x.likely, kOrdinaryInterval));
    return quotient;
  }
  if (isLike<PowOp>(op))
    return raiseRange(x, rule.operand(1));
  if (isLike<ModOp>(op)) {
    Range y = rule.operand(1);
    return Range{hull(y.bounds, -y.bounds), hull(y.likely, -y.likely),
                 std::max(x.origin, y.origin), x.whole && y.whole};
  }
  if (isLike<MaxOp, MinOp>(op))
    return fold(
        [&](Range a, Range b) { return pickRange(a, b, isLike<MaxOp>(op)); });
  if (isLike<ClipOp>(op)) {
    Range y = hasInput(op, 1) ? pickRange(x, rule.operand(1), true) : x;
    return hasInput(op, 2) ? pickRange(y, rule.operand(2), false) : y;
  }
  return getRangeOfUnary(op, x);
}

std::optional<Range> Transfer::ofPointwise() const {
  if (!op->getNumOperands())
    return std::nullopt;
  std::optional<Range> range = getRangeOfArithmetic(*this);
  if (std::optional<Interval> related =
          range ? relateOperands() : std::nullopt) {
    range->bounds = clamp(range->bounds, *related);
    if (std::isfinite(related->peak()))
      range->likely = kOrdinaryInterval;
  }
  return range;
}
