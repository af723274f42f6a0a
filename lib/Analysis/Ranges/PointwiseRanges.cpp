// The ranges of ops that work element by element.

#include "Ranges/Transfer.h"
#include "Roles.h"
#include "amp/Dialect/Ops.h"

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
  return TypeSwitch<Operation *, std::optional<Range>>(op)
      .Case([&](ReluOp) {
        return mapRising(x, [](double v) { return std::max(v, 0.0); }, x.whole);
      })
      .Case([&](SigmoidOp) {
        return mapRising(x, [](double v) { return 1 / (1 + std::exp(-v)); });
      })
      .Case([&](TanhOp) {
        return mapRising(x, [](double v) { return std::tanh(v); });
      })
      .Case([&](ErfOp) {
        return mapRising(x, [](double v) { return std::erf(v); });
      })
      .Case([&](SoftplusOp) {
        return mapRising(x, [](double v) {
          return std::max(v, 0.0) + std::log1p(std::exp(-std::abs(v)));
        });
      })
      .Case<SinOp, CosOp, SoftsignOp>([&](auto) { return within({-1, 1}); })
      .Case<HardSigmoidOp, SoftmaxOp>([&](auto) { return within({0, 1}); })
      .Case([&](LogSoftmaxOp) {
        return Range{-kNonNegative, x.likely - x.likely, x.origin};
      })
      .Case([&](GeluOp) { return mapRectifying(x, -0.171); })
      .Case([&](HardSwishOp) { return mapRectifying(x, -0.375); })
      .Case([&](LeakyReluOp relu) {
        return leaky(relu.getAlpha().convertToDouble());
      })
      .Default([&](Operation *) -> std::optional<Range> {
        if (isa<EluOp, PreluOp>(op) ||
            isForeign(op, {"Celu", "Mish", "Selu", "Swish", "ThresholdedRelu"}))
          return Range{{}, x.likely, std::max(x.origin, Origin::FloatInput)};
        return std::nullopt;
      });
}

std::optional<Range> Transfer::ofPointwise() const {
  if (!op->getNumOperands())
    return std::nullopt;
  Range x = operand(0);
  auto fold = [&](auto combine) {
    Range range = x;
    for (Value other : op->getOperands().drop_front())
      range = combine(range, get(other));
    return range;
  };
  std::optional<Range> range =
      TypeSwitch<Operation *, std::optional<Range>>(op)
          .Case<AddOp, SumOp>([&](auto) { return fold(addRanges); })
          .Case([&](SubOp) {
            return getRangeOfFlippedMask(*this).value_or(
                addRanges(x, negateRange(operand(1))));
          })
          .Case([&](MeanOp) {
            Range mean = fold(join);
            mean.whole = false;
            return mean;
          })
          .Case([&](MulOp) { return multiplyRanges(x, operand(1)); })
          .Case([&](DivOp) {
            Range quotient = multiplyRanges(x, invertRange(operand(1)));
            // Dividing by an activation normalises, whatever the two estimates
            // say.
            if (operand(1).origin == Origin::Layer)
              quotient.likely =
                  hull(quotient.likely, clamp(x.likely, kOrdinaryInterval));
            return quotient;
          })
          .Case([&](ReciprocalOp) { return invertRange(x); })
          .Case([&](PowOp) { return raiseRange(x, operand(1)); })
          .Case([&](ModOp) {
            Range y = operand(1);
            return Range{hull(y.bounds, -y.bounds), hull(y.likely, -y.likely),
                         std::max(x.origin, y.origin), x.whole && y.whole};
          })
          .Case<MaxOp, MinOp>([&](auto) {
            return fold([&](Range a, Range b) {
              return pickRange(a, b, isa<MaxOp>(op));
            });
          })
          .Case([&](ClipOp clip) {
            Range y =
                clip.getMin() ? pickRange(x, get(clip.getMin()), true) : x;
            return clip.getMax() ? pickRange(y, get(clip.getMax()), false) : y;
          })
          .Case([&](NegOp) { return negateRange(x); })
          .Case([&](AbsOp) {
            return Range{abs(x.bounds), abs(x.likely), x.origin, x.whole};
          })
          .Case([&](SignOp) { return Range{{-1, 1}, {-1, 1}, x.origin, true}; })
          .Case<FloorOp, CeilOp, RoundOp>([&](auto) {
            return Range{{std::floor(x.bounds.lo), std::ceil(x.bounds.hi)},
                         {std::floor(x.likely.lo), std::ceil(x.likely.hi)},
                         x.origin,
                         true};
          })
          .Case([&](SqrtOp) {
            return mapRising(
                x, [](double v) { return std::sqrt(std::max(v, 0.0)); });
          })
          .Case([&](ExpOp) {
            // Models keep an exponent small by means that no interval shows.
            x.likely = clamp(x.likely, kOrdinaryInterval);
            return mapRising(x, [](double v) { return std::exp(v); });
          })
          .Case([&](LogOp) {
            Range log = mapRising(
                x, [](double v) { return std::log(std::max(v, 0.0)); });
            log.likely = kOrdinaryInterval;
            return log;
          })
          .Default([&](Operation *) { return getRangeOfActivation(op, x); });

  if (std::optional<Interval> related =
          range ? relateOperands() : std::nullopt) {
    range->bounds = clamp(range->bounds, *related);
    if (std::isfinite(related->peak()))
      range->likely = kOrdinaryInterval;
  }
  return range;
}
