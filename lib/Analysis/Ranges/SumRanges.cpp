// The ranges of reductions, contractions and normalisations.

#include "Ranges/Transfer.h"
#include "Roles.h"
#include "amp/Analysis/Costs.h"
#include "amp/Analysis/TypeGraph.h"
#include "amp/Dialect/Likeness.h"

#include <cmath>

using namespace mlir;
using namespace amp;

/// No reduction has more terms than a 32-bit index can reach.
static constexpr double kMostTerms = 0x1p31;
/// A sum over a dynamic size is expected to have at least these terms. Costs
/// can guess low, but overflow comes with the longest input.
static constexpr double kLongAxis = 512;
/// A layer's estimate within this factor of 1 says nothing, and must not
/// compound from layer to layer.
static constexpr double kUnremarkable = 1024;

/// The typical element: 0 if they take both signs.
static double getCentre(Interval x) {
  return x.lo >= 0 ? std::max(x.lo, x.hi / 4)
                   : (x.hi <= 0 ? -getCentre(-x) : 0);
}

/// Like signs add up, and the rest mostly cancels.
static Interval estimateSum(double centre, double radius, double terms) {
  radius *= std::sqrt(terms);
  return {centre * terms - radius, centre * terms + radius};
}

static Interval estimateSum(Interval x, double terms) {
  double centre = getCentre(x);
  return estimateSum(centre, x.peak() - std::abs(centre), terms);
}

TermCount Transfer::countTerms(Operation *reduction) const {
  Value input = reduction->getOperand(0), result = reduction->getResult(0);
  // Windows may overlap, which the shapes do not show.
  if (const PrecisionDialectInterface *describer = getDescriber(reduction))
    if (SmallVector<int64_t> sizes = describer->getSummedSizes(reduction);
        !sizes.empty() && !ShapedType::isDynamicShape(sizes)) {
      auto count = static_cast<double>(ShapedType::getNumElements(sizes));
      return {{count, count}, count};
    }
  const auto &from = shapes.get(input).shape, &to = shapes.get(result).shape;
  TermCount unknown{{1, kMostTerms}, kLongAxis};
  if (!from || !to)
    return unknown;
  Dim terms = product(*from).divideExactly(product(*to));
  if (std::optional<int64_t> known = terms.getConstant()) {
    auto count = static_cast<double>(*known);
    return {{count, count}, count};
  }
  if (terms.isKnown())
    unknown.likely = std::max(shapes.getSymbols().estimate(terms), kLongAxis);
  return unknown;
}

std::optional<Range> Transfer::ofReduction() const {
  if (isLike<ReduceLogSumExpOp>(op)) {
    Range x = operand(0);
    return Range{x.bounds + Interval{0, std::log(kMostTerms)},
                 {-Range::kOrdinary, std::max(x.likely.hi, Range::kOrdinary)},
                 x.origin};
  }
  if (!isSummation(op) || isForeign(op, {"BiasAddGrad", "UnsortedSegmentSum"}))
    return std::nullopt;
  Range x = operand(0);
  if (isLike<ReduceMeanOp>(op))
    return Range{x.bounds, x.likely, x.origin};

  TermCount terms = countTerms(op);
  if (isa<ForeignOp>(op)) {
    // A running sum. No axis is longer than the longest.
    const std::optional<Shape> &shape = shapes.get(op->getOperand(0)).shape;
    DenseElementsAttr axis = op->getNumOperands() > 1
                                 ? shapes.getElements(op->getOperand(1))
                                 : nullptr;
    terms = {{0, kMostTerms}, Symbols::kGuess};
    if (shape && !shape->empty() && axis && axis.size() == 1) {
      auto rank = static_cast<int64_t>(shape->size());
      const Dim &length = (*shape)[llvm::mod(getInts(axis).front(), rank)];
      terms.likely = std::max(shapes.getSymbols().estimate(length), 1.0);
      terms.bounds.hi = length.getConstant() ? terms.likely : kMostTerms;
    }
  }
  double power = isLike<ReduceL2Op, ReduceSumSquareOp>(op) ? 2 : 1;
  if (power == 2 || isLike<ReduceL1Op>(op)) {
    x.bounds = pow(abs(x.bounds), {power, power});
    x.likely = pow(abs(x.likely), {power, power});
  }
  Range sum{x.bounds * terms.bounds, estimateSum(x.likely, terms.likely),
            x.origin, x.whole};
  // An element's square averages a sixteenth of the peak's.
  if (power == 2 && x.likely.lo == 0)
    sum.likely = {0, x.likely.hi * std::max(terms.likely / 16, 1.0)};
  if (isLike<ReduceL2Op>(op))
    return Range{pow(sum.bounds, {0.5, 0.5}),
                 pow(clamp(sum.likely, kNonNegative), {0.5, 0.5}), x.origin};
  return sum;
}

/// The dot products of vectors with themselves: a row times a column, or an
/// Einsum such as "ij,ij->i".
static bool sumsSquares(Operation *op, const ShapeAnalysis &shapes) {
  if (const auto &shape = shapes.get(op->getResult(0)).shape;
      isa<MatmulOp>(op) && shape && shape->size() >= 2)
    return shape->back().is(1) && shape->end()[-2].is(1) &&
           skipReshaping(op->getOperand(0)) == skipReshaping(op->getOperand(1));
  auto parameters = isForeign(op, {"Einsum"})
                        ? cast<ForeignOp>(op).getParametersAttr()
                        : nullptr;
  auto equation =
      parameters ? parameters.getAs<StringAttr>("equation") : nullptr;
  if (!equation || skipCasts(op->getOperand(0)) != skipCasts(op->getOperand(1)))
    return false;
  auto [left, right] = equation.getValue().split("->").first.split(',');
  return left.trim() == right.trim();
}

Range Transfer::ofContraction() const {
  if (op->getNumOperands() < 2 || isBackwardConvolution(op) || isTorchOp(op) ||
      isForeign(op, {"Attention", "GRU", "LSTM", "RNN"}) ||
      (isForeign(op, {"Einsum"}) && op->getNumOperands() > 2))
    return {.origin = Origin::Layer};
  Range a = dropSentinel(operand(0)), b = dropSentinel(operand(1));
  Range result{.origin = Origin::Layer};
  if ((a.bounds.lo >= 0 && b.bounds.lo >= 0) || sumsSquares(op, shapes))
    result.bounds = kNonNegative;

  double terms = std::max(countInnerSize(op, shapes), 1.0);
  for (auto [operand, range] :
       llvm::zip(op->getOperands(), std::array{&a, &b})) {
    Value factor = skipReshaping(operand);
    // Weights that are still being trained are taken to keep the scale.
    if (getRole(factor) == "parameter") {
      range->likely = {-1, 1};
      terms = 0;
    }
    // Weights that sum to one average the other factor.
    if (getDefiningLike<SoftmaxOp>(factor))
      terms = 0;
    else if (ElementsAttr elements = getConstantOrDefault(factor))
      terms *= constants.get(elements).density;
  }
  result.likely =
      terms <= 1
          ? a.likely * b.likely
          : estimateSum(getCentre(a.likely) * getCentre(b.likely),
                        a.likely.peak() * b.likely.peak() / Range::kOrdinary,
                        terms);

  auto gemm = dyn_cast<GemmOp>(op);
  auto scale = [](Range &range, const APFloat &factor) {
    Interval by{factor.convertToDouble(), factor.convertToDouble()};
    if (std::isfinite(by.lo))
      range = {range.bounds * by, range.likely * by, range.origin};
  };
  if (gemm)
    scale(result, gemm.getAlpha());
  if (double peak = result.likely.peak();
      peak <= kUnremarkable && peak >= 1 / kUnremarkable)
    result.likely = kOrdinaryInterval;
  if (getInputs(op).size() == 3 &&
      !isa<NoneType>(op->getOperand(2).getType())) {
    Range addend = operand(2);
    if (gemm)
      scale(addend, gemm.getBeta());
    result.bounds = result.bounds + addend.bounds;
    result.likely = result.likely + addend.likely;
  }
  return result;
}

Range Transfer::ofNormalization() const {
  Range range{.origin = std::max(operand(0).origin, Origin::FloatInput)};
  // Among n elements of mean square 1, none exceeds the root of n.
  if (isa<LayerNormOp, RmsNormOp, InstanceNormOp>(op)) {
    double terms = kMostTerms;
    const std::optional<Shape> &shape = shapes.get(op->getOperand(0)).shape;
    if (shape && !shape->empty()) {
      int64_t axis = TypeSwitch<Operation *, int64_t>(op)
                         .Case<LayerNormOp, RmsNormOp>(
                             [](auto norm) { return norm.getAxis(); })
                         .Default([](Operation *) { return 2; });
      auto rank = static_cast<int64_t>(shape->size());
      if (auto known =
              product(ArrayRef(*shape).drop_front(llvm::mod(axis, rank)))
                  .getConstant())
        terms = static_cast<double>(*known);
    }
    range.bounds = {-std::sqrt(terms), std::sqrt(terms)};
  }
  for (auto [index, value] :
       llvm::enumerate(getInputs(op).drop_front().take_front(2))) {
    if (isa<NoneType>(value.getType()))
      continue;
    Range by = get(value);
    range.bounds = index ? range.bounds + by.bounds : range.bounds * by.bounds;
    range.likely = index ? range.likely + by.likely : range.likely * by.likely;
  }
  return range;
}
