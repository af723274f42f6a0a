#include "Measure/Ranges.h"

#include "amp/Analysis/TypeGraph.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Names.h"
#include "amp/Dialect/Ops.h"
#include "llvm/Support/Format.h"

using namespace mlir;
using namespace amp;
using namespace amp::measure;

/// Later inputs may give values this many times those of the samples.
static constexpr double kHeadroom = 4;
/// A subnormal this far below the least normal number is moved by up to 3%.
static constexpr double kSubnormalReach = 64;

std::string measure::printRange(Interval range) {
  std::string text;
  llvm::raw_string_ostream(text)
      << llvm::format("[%.3g, %.3g]", range.lo, range.hi);
  return text;
}

Ranges::Ranges(Workbench &bench) : bench(bench) {
  SmallVector<Value> pending;
  for (auto [id, op] : bench.getReference().ops)
    if (isa<DivOp, LogOp, ReciprocalOp>(op))
      pending.push_back(op->getOperands().back());
  while (!pending.empty()) {
    Value value = pending.pop_back_val();
    Operation *op = value.getDefiningOp();
    if (magnified.insert(value).second && op &&
        (bench.isExact(op) || isa<SqrtOp>(op)))
      llvm::append_range(pending, op->getOperands());
  }
}

void Ranges::observe(Operation *op, ArrayRef<TensorRef> operands,
                     ArrayRef<TensorRef> results) {
  ran.insert(op);
  auto add = [&](Value value, const TensorRef &tensor) {
    if (!tensor || !rt::isFloat(tensor->type))
      return;
    Extent extent = findExtent(*tensor);
    Seen &seen = values[value];
    seen.include(extent);
    if (extent.getPeak() > 0)
      seen.faintest = std::min(seen.faintest, extent.getPeak());
  };
  for (auto [value, tensor] : llvm::zip(op->getOperands(), operands))
    if (isa<BlockArgument>(value) || !values.contains(value))
      add(value, tensor);
  for (auto [value, tensor] : llvm::zip(op->getResults(), results))
    add(value, tensor);
}

std::optional<Interval> Ranges::find(Value value) const {
  Seen seen = values.lookup(value);
  return seen.isEmpty() ? std::nullopt : std::optional(seen.finite);
}

void Ranges::publish(const Variant &model) const {
  for (auto [id, op] : model.ops) {
    Extent all;
    for (Value result : bench.getReference().ops.at(id)->getResults())
      all.include(values.lookup(result));
    if (all.isEmpty())
      continue;
    Interval &range =
        bench.job.findings.ranges.try_emplace(op, all.finite).first->second;
    range = {std::min(range.lo, all.finite.lo),
             std::max(range.hi, all.finite.hi)};
  }
}

std::string Ranges::findUnfit(Value value, Type low) const {
  Seen seen = values.lookup(value);
  // Painting knows constants exactly, and they need no headroom.
  if (seen.isEmpty() || !getElementType(value).isF32() ||
      getConstant(skipCasts(value)))
    return "";
  const llvm::fltSemantics &format = cast<FloatType>(low).getFloatSemantics();
  double largest = APFloat::getLargest(format).convertToDouble();
  double normal = APFloat::getSmallestNormalized(format).convertToDouble();
  std::string spans = "spans " + printRange(seen.finite) + " on the samples";
  if (seen.getPeak() > largest)
    return llvm::formatv("{0}, which overflows {1}", spans, low);
  if (seen.getPeak() * kHeadroom > largest)
    return llvm::formatv("{0}, which is too near to overflow in {1}", spans,
                         low);
  if (seen.faintest == seen.getPeak() && seen.faintest < normal)
    return llvm::formatv("{0}, which vanishes in {1}", spans, low);
  if (seen.faintest < normal)
    return llvm::formatv("{0}, and at times peaks at {1:e2}, which vanishes in "
                         "{2}",
                         spans, seen.faintest, low);
  if (seen.least * kSubnormalReach < normal && magnified.contains(value))
    return llvm::formatv("{0}, and brings {1:e2}, which vanishes in {2}, to a "
                         "division or a logarithm",
                         spans, seen.least, low);
  return "";
}

std::string Ranges::findUnfit(Operation *op, Type low) const {
  if (!isComputation(op) || isa<ShapeOp, SizeOp>(op))
    return "";
  for (TypeGroup &group : cast<PrecisionOpInterface>(op).getTypeGroups()) {
    if (!group.painted || !(group.allowed & kF32))
      continue;
    for (Value value : group.definitions)
      if (std::string why = findUnfit(value, low); !why.empty())
        return (isa<OpResult>(value) ? "its result " : "its state ") + why;
    for (OpOperand *use : group.uses)
      if (std::string why = findUnfit(use->get(), low); !why.empty())
        return "its operand from " + describeSource(skipCasts(use->get())) +
               " " + why;
  }
  return "";
}

/// Whether only the price of casts, or its neighbours' types, keep an op wide.
static bool isWideByChance(const Variant &variant, OpId id) {
  auto entry = variant.log.ops.find(variant.ops.at(id));
  return entry != variant.log.ops.end() &&
         llvm::is_contained({Ground::NotFed, Ground::Casts, Ground::Roofline},
                            entry->second.ground);
}

FailureOr<Variant> Ranges::pinUnfit(Pins &pins) const {
  // A pin can change what painting does elsewhere, so paint until it settles.
  while (true) {
    FailureOr<Variant> variant = bench.convert(pins, bench.job.policy);
    if (failed(variant))
      return failure();
    size_t before = pins.size();
    for (auto [id, op] : bench.getReference().ops) {
      Type low = variant->getLowType(op);
      if (variant->isPinned(op) || !(low || isWideByChance(*variant, id)))
        continue;
      std::string why = findUnfit(op, low ? low : bench.getLowType());
      if (!why.empty())
        pins[id] = why;
    }
    if (pins.size() == before)
      return variant;
  }
}

void Ranges::warnOfUnfit(const Variant &model) const {
  func::FuncOp function = bench.getReference().function;
  function.walk([&](Operation *op) {
    Type low = model.getLowType(op);
    if (std::string why = low ? findUnfit(op, low) : ""; !why.empty())
      emitWarning(op->getLoc())
          << describe(op) << " stays pinned to a low type, though " << why;
  });
  func::FuncOp converted = model.function;
  for (OpOperand &output : function.front().getTerminator()->getOpOperands()) {
    unsigned index = output.getOperandNumber();
    Type type = getElementType(converted.getResultTypes()[index]);
    if (std::string why = isLow(type) ? findUnfit(output.get(), type) : "";
        !why.empty())
      emitWarning(locateFile(bench.job.context, bench.job.options.path))
          << "the output '" << getOutputName(function, index) << "' is " << type
          << ", though it " << why;
  }
}

void Ranges::warnOfIdle(const Variant &model, StringRef flag) const {
  SmallVector<Operation *> idle;
  func::FuncOp function = bench.getReference().function;
  function.walk([&](Operation *op) {
    if (!ran.contains(op) && model.getLowType(op) && !bench.isExact(op))
      idle.push_back(op);
  });
  if (idle.empty())
    return;
  InFlightDiagnostic warning = emitWarning(idle[0]->getLoc())
                               << describe(idle[0]);
  if (idle.size() > 1)
    warning << " and " << idle.size() - 1 << " more";
  warning << " went low, but never ran on the samples of " << flag;
  warning.attachNote() << "help: add a sample that takes each branch and "
                          "enters each loop";
}

void Ranges::warnOfNan() const {
  func::FuncOp function = bench.getReference().function;
  function.walk([&](Operation *op) {
    if (!getOpId(op) || llvm::none_of(op->getResults(), [&](Value value) {
          return values.lookup(value).nans;
        }))
      return WalkResult::advance();
    emitWarning(op->getLoc())
        << describe(op) << " gives NaN on the samples even in f32";
    return WalkResult::interrupt();
  });
}
