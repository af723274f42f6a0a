#include "Hazards/Finder.h"
#include "Ranges/Transfer.h"
#include "Roles.h"
#include "amp/Analysis/TypeGraph.h"
#include "amp/Dialect/Likeness.h"
#include "llvm/ADT/SetVector.h"

#include <cmath>

using namespace mlir;
using namespace amp;

StringRef amp::toString(HazardKind kind) {
  static constexpr std::array kNames = {"magnitude", "epsilon", "square", "sum",
                                        "integer",   "angle",   "update"};
  return kNames[static_cast<size_t>(kind)];
}

SmallVector<Value> amp::getFloatSources(Value value) {
  auto sources = llvm::to_vector_of<Value>(getInflow(value).values);
  if (Operation *op = value.getDefiningOp(); op && sources.empty())
    llvm::append_range(sources, getInputs(op));
  for (Value &source : sources)
    source = skipCasts(source);
  llvm::erase_if(
      sources, [](Value source) { return !isMixable(getElementType(source)); });
  return sources;
}

bool amp::leadsTo(Value value, function_ref<bool(Operation *)> ends,
                  function_ref<bool(Operation *)> passes) {
  static constexpr int kMostSteps = 6;
  static constexpr size_t kWidest = 64;
  llvm::SetVector<Value> values;
  values.insert(value);
  for (int step = 0; step < kMostSteps && values.size() <= kWidest; ++step)
    for (Value next : values.takeVector())
      for (OpOperand *use : getUsesThroughCasts(next)) {
        Operation *user = use->getOwner();
        if (ends(user))
          return true;
        if (user->getNumResults() == 1 && passes(user))
          values.insert(user->getResult(0));
      }
  return false;
}

Value amp::skipLinear(Value value, const RangeAnalysis &ranges) {
  static constexpr int kMostSteps = 8;
  for (int step = 0; step < kMostSteps; ++step) {
    value = skipReshaping(value);
    Operation *op = value.getDefiningOp();
    if (!isLike<AbsOp, AddOp, ClipOp, DivOp, MaxOp, MulOp, NegOp, ReluOp,
                SubOp>(op))
      break;
    auto varying = llvm::filter_to_vector(getInputs(op), [&](Value input) {
      return !isa<NoneType>(input.getType()) &&
             ranges.get(input).origin != Origin::Constant;
    });
    if (varying.size() != 1)
      break;
    value = varying.front();
  }
  return skipReshaping(value);
}

HazardFinder::HazardFinder(const RangeAnalysis &ranges,
                           const ShapeAnalysis &shapes, Type low)
    : ranges(ranges), shapes(shapes), low(low) {
  const llvm::fltSemantics &format = cast<FloatType>(low).getFloatSemantics();
  largest = APFloat::getLargest(format).convertToDouble();
  leastNormal = APFloat::getSmallestNormalized(format).convertToDouble();
  largestExact =
      std::ldexp(1, static_cast<int>(APFloat::semanticsPrecision(format)));
}

Interval HazardFinder::getExponent(Operation *op) const {
  return getRangeOfInput(op, 1, [&](Value input) { return ranges.get(input); })
      .bounds;
}

void HazardFinder::keep(const Pattern &pattern, Value definition,
                        bool spreads) {
  hazards.push_back({pattern.kind, definition, nullptr, pattern.anchor,
                     pattern.reason, spreads});
}

void HazardFinder::keep(const Pattern &pattern, OpOperand &use) {
  hazards.push_back({pattern.kind, {}, &use, pattern.anchor, pattern.reason});
}

std::vector<Hazard> amp::findHazards(func::FuncOp function,
                                     const RangeAnalysis &ranges,
                                     const ShapeAnalysis &shapes, Type low) {
  SmallVector<Operation *> ops;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isDescribed(op) && !isConstant(op))
      ops.push_back(op);
  });
  HazardFinder finder(ranges, shapes, low);
  finder.findUpdates(ops);
  finder.findScaledValues(ops);
  // An op in several patterns gives the first as its reason, so the more
  // telling come first.
  for (auto find : {&HazardFinder::findAngle, &HazardFinder::findIndex,
                    &HazardFinder::findSquare, &HazardFinder::findRunningSum,
                    &HazardFinder::findWeightedSum,
                    &HazardFinder::findPooledSum, &HazardFinder::findRescaling,
                    &HazardFinder::findEpsilon, &HazardFinder::findCount,
                    &HazardFinder::findMagnitude, &HazardFinder::findOffset})
    for (Operation *op : ops)
      (finder.*find)(op);
  finder.findLengths(ops);
  return std::move(finder.hazards);
}
