// The arithmetic of the ops that work element by element.
#include "Kernels/Elements.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>
#include <numbers>

using namespace mlir;

namespace amp::codegen {
namespace {

double toDouble(const APFloat &number) { return number.convertToDouble(); }

// A comparison with NaN is false, so these keep it.
Scalar atLeast(Scalar x, Scalar low) { return choose(less(x, low), low, x); }
Scalar atMost(Scalar x, Scalar high) { return choose(less(high, x), high, x); }
Scalar relu(Scalar x) { return atLeast(x, x.like(0)); }

/// Where exp overflows, the quotient is rightly 0.
Scalar sigmoid(Scalar x) { return 1 / ((-x).apply<math::ExpOp>() + 1); }

Scalar hardSigmoid(Scalar x, double alpha, double beta) {
  return atMost(relu(x * alpha + beta), x.like(1));
}

Scalar softplus(Scalar x) {
  return relu(x) + (-absolute(x)).apply<math::ExpOp>().apply<math::Log1pOp>();
}

/// 1 + erf and 1 + tanh cancel for negative x. erfc and the sigmoid do not.
Scalar gelu(Scalar x, bool approximate) {
  using namespace std::numbers;
  if (!approximate)
    return x * 0.5 * (x * (-1 / sqrt2)).apply<math::ErfcOp>();
  constexpr double kCubic = 0.044715, kScale = 2 * sqrt2 * inv_sqrtpi;
  return x * sigmoid(x * (x * x * (kCubic * kScale) + kScale));
}

/// The remainder with the sign of the divisor.
Scalar modulo(Scalar x, Scalar y) {
  Scalar remainder = x % y;
  Scalar wraps =
      ~equal(remainder, x.like(0)) & (isNegative(remainder) ^ isNegative(y));
  return choose(wraps, remainder + y, remainder);
}

/// By squaring, which is exact where pow would round.
Scalar integerPower(KernelBuilder &b, Scalar base, Scalar exponent) {
  Scalars last = b.fold(
      exponent.getType().getIntOrFloatBitWidth(), 1,
      {base.like(1), base, exponent}, [](const Expr &, const Scalars &state) {
        Scalar product = state[0], square = state[1], bits = state[2];
        Scalar odd = equal(bits & bits.like(1), bits.like(1));
        return Scalars{choose(odd, product * square, product), square * square,
                       bits.apply<arith::ShRUIOp>(bits.like(1))};
      });
  Scalar vanishes = isNegative(exponent) & ~equal(absolute(base), base.like(1));
  return choose(vanishes, base.like(0), last[0]);
}

Scalar power(KernelBuilder &b, PowOp op, Scalar base, Scalar exponent) {
  std::optional<double> fixed = getUniformReal(op.getRhs());
  if (fixed == 2.0)
    return base * base;
  if (fixed == 3.0)
    return base * base * base;
  if (!base.isFloat() && !exponent.isFloat())
    return integerPower(b, base, exponent);
  base = toReal(base);
  return base.apply<math::PowFOp>(convert(exponent, base.getType()));
}

Scalar batchNorm(Elements &elements, BatchNormOp op, const Index &index) {
  Scalar x = elements.get(op.getInput(), index);
  Index channel = {index.size() > 1 ? index[1] : 0};
  auto read = [&](Value operand) {
    return convert(elements.getBroadcast(operand, channel), x.getType());
  };
  Scalar variance = read(op.getVariance()) + toDouble(op.getEpsilon());
  Scalar factor = read(op.getScale()) / variance.apply<math::SqrtOp>();
  return (x - read(op.getMean())) * factor + read(op.getBias());
}

Scalar clip(Elements &elements, ClipOp op, const Index &index) {
  Scalar x = elements.getBroadcast(op.getInput(), index);
  if (Value low = op.getMin())
    x = atLeast(x, elements.getBroadcast(low, index));
  if (Value high = op.getMax())
    x = atMost(x, elements.getBroadcast(high, index));
  return x;
}

Scalar isInfinite(IsInfOp op, Scalar x) {
  Scalar never = less(x, x);
  return (op.getDetectNegative() ? equal(x, x.like(-HUGE_VAL)) : never) |
         (op.getDetectPositive() ? equal(x, x.like(HUGE_VAL)) : never);
}

/// The functions of a real number.
Scalar emitReal(Operation *op, Scalar x) {
  return TypeSwitch<Operation *, Scalar>(op)
      .Case([&](FloorOp) { return x.apply<math::FloorOp>(); })
      .Case([&](CeilOp) { return x.apply<math::CeilOp>(); })
      .Case([&](RoundOp) { return x.apply<math::RoundEvenOp>(); })
      .Case([&](ReciprocalOp) { return 1 / x; })
      .Case([&](SqrtOp) { return x.apply<math::SqrtOp>(); })
      .Case([&](ExpOp) { return x.apply<math::ExpOp>(); })
      .Case([&](LogOp) { return x.apply<math::LogOp>(); })
      .Case([&](SinOp) { return x.apply<math::SinOp>(); })
      .Case([&](CosOp) { return x.apply<math::CosOp>(); })
      .Case([&](TanhOp) { return x.apply<math::TanhOp>(); })
      .Case([&](ErfOp) { return x.apply<math::ErfOp>(); })
      .Case([&](IsNanOp) { return isNan(x); })
      .Case([&](IsInfOp inf) { return isInfinite(inf, x); })
      .Case([&](SigmoidOp) { return sigmoid(x); })
      .Case([&](SoftplusOp) { return softplus(x); })
      .Case([&](SoftsignOp) { return x / (absolute(x) + 1); })
      .Case([&](HardSwishOp) { return x * hardSigmoid(x, 1.0 / 6, 0.5); })
      .Case([&](HardSigmoidOp hard) {
        return hardSigmoid(x, toDouble(hard.getAlpha()),
                           toDouble(hard.getBeta()));
      })
      .Case([&](LeakyReluOp leaky) {
        return choose(isNegative(x), x * toDouble(leaky.getAlpha()), x);
      })
      .Case([&](EluOp elu) {
        Scalar tail = x.apply<math::ExpM1Op>() * toDouble(elu.getAlpha());
        return choose(isNegative(x), tail, x);
      })
      .Case([&](GeluOp each) {
        return gelu(x, each.getApproximate() == "tanh");
      });
}

Scalar emitUnary(Operation *op, Scalar x) {
  return TypeSwitch<Operation *, Scalar>(op)
      .Case([&](CastOp) { return x; })
      .Case([&](AbsOp) { return absolute(x); })
      .Case([&](NegOp) { return -x; })
      .Case([&](ReluOp) { return relu(x); })
      .Case([&](NotOp) { return equal(x, x.like(0)); })
      .Case([&](SignOp) {
        return choose(less(x.like(0), x), x.like(1),
                      choose(isNegative(x), x.like(-1), x));
      })
      .Default([&](Operation *) { return emitReal(op, toReal(x)); });
}

Scalar emitBinary(Operation *op, Scalar x, Scalar y) {
  auto truth = [](Scalar z) { return convert(z, z.builder->getI1Type()); };
  return TypeSwitch<Operation *, Scalar>(op)
      .Case<AddOp, SumOp, MeanOp>([&](auto) { return x + y; })
      .Case([&](SubOp) { return x - y; })
      .Case([&](MulOp) { return x * y; })
      .Case([&](DivOp) { return x / y; })
      .Case([&](ModOp mod) { return mod.getFmod() ? x % y : modulo(x, y); })
      .Case([&](PreluOp) { return choose(isNegative(x), x * y, x); })
      .Case([&](MaxOp) { return maximum(x, y); })
      .Case([&](MinOp) { return minimum(x, y); })
      .Case([&](AndOp) { return truth(x) & truth(y); })
      .Case([&](OrOp) { return truth(x) | truth(y); })
      .Case([&](XorOp) { return truth(x) ^ truth(y); })
      .Case([&](EqualOp) { return equal(x, y); })
      .Case([&](LessOp) { return less(x, y); })
      .Case([&](LessEqualOp) { return lessEqual(x, y); })
      .Case([&](GreaterOp) { return less(y, x); })
      .Case([&](GreaterEqualOp) { return lessEqual(y, x); });
}

} // namespace

Scalar emitPointwise(Elements &elements, Operation *op, const Index &index) {
  if (auto norm = dyn_cast<BatchNormOp>(op))
    return batchNorm(elements, norm, index);
  if (auto bounded = dyn_cast<ClipOp>(op))
    return clip(elements, bounded, index);

  KernelBuilder &b = elements.builder;
  Scalars operands;
  for (Value operand : op->getOperands())
    operands.push_back(elements.getBroadcast(operand, index));
  Scalar result = operands.front();
  if (isa<WhereOp>(op))
    return choose(convert(result, b.getI1Type()), operands[1], operands[2]);
  if (auto pow = dyn_cast<PowOp>(op))
    return power(b, pow, result, operands[1]);
  if (operands.size() == 1 && !isa<MaxOp, MinOp, SumOp, MeanOp>(op))
    return emitUnary(op, result);
  for (Scalar next : llvm::drop_begin(operands))
    result = emitBinary(op, result, next);
  return isa<MeanOp>(op) ? result / op->getNumOperands() : result;
}

} // namespace amp::codegen
