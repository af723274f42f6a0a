// Reductions, softmax and the normalisations: statistics of a row, and the
// results that follow from them.
#include "Kernels/Elements.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;

namespace amp::codegen {
namespace {

/// The passes that an op can make over the current row of its input.
class Row {
public:
  Row(Elements &elements, Operation *op, RowFolder foldRow)
      : elements(elements), b(elements.builder), input(op->getOperand(0)),
        element(getElementType(input)), space(getRowSpace(op)),
        foldRow(foldRow) {}

  using Map = function_ref<Scalar(Scalar)>;
  static Scalar same(Scalar x) { return x; }
  static Scalar square(Scalar x) { return x * x; }

  Scalar fold(Scalar identity, Scalar (*combine)(Scalar, Scalar),
              Map map = same) {
    return foldRow(
        {identity},
        [&](const Index &index) {
          return Scalars{map(elements.get(input, index))};
        },
        [&](const Scalars &lhs, const Scalars &rhs) {
          return Scalars{combine(lhs[0], rhs[0])};
        })[0];
  }

  Scalar sum(Map map) {
    return fold(makeNumber(b, element, 0), accumulate, map);
  }
  /// Integers are summed as f64.
  Scalar sumReals(Map map) {
    return fold(toReal(makeNumber(b, element, 0)), accumulate,
                [&](Scalar x) { return map(toReal(x)); });
  }
  Scalar mean(Map map) {
    Scalar total = sumReals(map);
    if (elements.rowLength)
      return total / convert(*elements.rowLength, total.getType());
    return total / static_cast<double>(space.getLength());
  }
  Scalar max() { return fold(makeLowest(b, element), maximum); }
  Scalar min() { return fold(makeHighest(b, element), minimum); }
  Scalar product() { return fold(makeNumber(b, element, 1), operator*); }

  Scalar sumExponentials(Scalar shift) {
    return sumReals([&](Scalar x) { return (x - shift).apply<math::ExpOp>(); });
  }

  Scalar logSumExp() {
    // Shifting by an infinity would give NaN where the answer is that infinity.
    Scalar top = toReal(max());
    Scalar shift =
        choose(less(absolute(top), top.like(HUGE_VAL)), top, top.like(0));
    return sumExponentials(shift).apply<math::LogOp>() + shift;
  }

  /// The mean, and the reciprocal of the deviation. A second pass avoids the
  /// cancellation in E[x^2] - E[x]^2.
  Scalars standardise(const APFloat &epsilon) {
    Scalar centre = mean(same);
    return {centre,
            invertRoot(mean([&](Scalar x) { return square(x - centre); }),
                       epsilon)};
  }

  static Scalar invertRoot(Scalar x, const APFloat &epsilon) {
    return 1 / (x + epsilon.convertToDouble()).apply<math::SqrtOp>();
  }

  /// The position of the extreme element. NaN beats every number, and threads
  /// may combine in any order, so ties go by position.
  Scalar findExtreme(bool greatest, bool last) {
    Scalars identity = {
        greatest ? makeLowest(b, element) : makeHighest(b, element),
        b.emit(last ? 0 : std::max<int64_t>(space.getLength(), 1) - 1)};
    auto read = [&](const Index &index) {
      return Scalars{elements.get(input, index),
                     b.emit(space.axes.empty() ? 0 : index[space.axes[0]])};
    };
    auto combine = [&](const Scalars &lhs, const Scalars &rhs) {
      Scalar x = lhs[0], y = rhs[0];
      Scalar beats =
          (greatest ? less(x, y) : less(y, x)) | (isNan(y) & ~isNan(x));
      Scalar ties = equal(x, y) | (isNan(x) & isNan(y));
      Scalar preferred = last ? less(lhs[1], rhs[1]) : less(rhs[1], lhs[1]);
      Scalar wins = beats | (ties & preferred);
      return Scalars{choose(wins, y, x), choose(wins, rhs[1], lhs[1])};
    };
    return foldRow(identity, read, combine)[1];
  }

private:
  Elements &elements;
  KernelBuilder &b;
  Value input;
  Type element;
  RowSpace space;
  RowFolder foldRow;
};

Scalar reduce(Row &row, Operation *op) {
  return TypeSwitch<Operation *, Scalar>(op)
      .Case([&](ReduceSumOp) { return row.sum(Row::same); })
      .Case<ReduceMeanOp, GlobalAveragePoolOp>(
          [&](auto) { return row.mean(Row::same); })
      .Case<ReduceMaxOp, GlobalMaxPoolOp>([&](auto) { return row.max(); })
      .Case([&](ReduceMinOp) { return row.min(); })
      .Case([&](ReduceProdOp) { return row.product(); })
      .Case([&](ReduceL1Op) { return row.sum(absolute); })
      .Case([&](ReduceL2Op) {
        return row.sumReals(Row::square).apply<math::SqrtOp>();
      })
      .Case([&](ReduceSumSquareOp) { return row.sum(Row::square); })
      .Case([&](ReduceLogSumExpOp) { return row.logSumExp(); })
      .Case<ArgMaxOp, ArgMinOp>([&](auto arg) {
        return row.findExtreme(isa<ArgMaxOp>(op), arg.getSelectLastIndex());
      });
}

} // namespace

// A normalisation's statistics are a shift to subtract and a factor. For
// log_softmax, the second is subtracted too.
Scalars emitStatistics(Elements &elements, Operation *op, RowFolder foldRow) {
  Row row(elements, op, foldRow);
  return TypeSwitch<Operation *, Scalars>(op)
      .Case<SoftmaxOp, LogSoftmaxOp>([&](auto) {
        Scalar top = toReal(row.max());
        Scalar sum = row.sumExponentials(top);
        return Scalars{top,
                       isa<SoftmaxOp>(op) ? 1 / sum : sum.apply<math::LogOp>()};
      })
      .Case<LayerNormOp, InstanceNormOp>(
          [&](auto norm) { return row.standardise(norm.getEpsilon()); })
      .Case([&](RmsNormOp norm) {
        Scalar factor =
            Row::invertRoot(row.mean(Row::square), norm.getEpsilon());
        return Scalars{factor.like(0), factor};
      })
      .Default([&](Operation *) { return Scalars{reduce(row, op)}; });
}

Scalar emitRowResult(Elements &elements, Operation *op,
                     const Scalars &statistics, const Index &index) {
  if (!isNormalisation(op))
    return statistics[0];
  Scalar x = toReal(elements.get(op->getOperand(0), index)) - statistics[0];
  if (isa<SoftmaxOp>(op))
    return x.apply<math::ExpOp>() * statistics[1];
  if (isa<LogSoftmaxOp>(op))
    return x - statistics[1];

  Index at = isa<InstanceNormOp>(op) ? Index{index[1]} : index;
  auto read = [&](Value operand) {
    return convert(elements.getBroadcast(operand, at), x.getType());
  };
  Scalar scaled = x * statistics[1] * read(op->getOperand(1));
  Value bias = detail::getPresent(op->getOperands(), 2);
  return bias ? scaled + read(bias) : scaled;
}

} // namespace amp::codegen
