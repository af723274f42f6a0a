#include "Fixes.h"

#include "Story.h"
#include "amp/Dialect/Names.h"
#include "amp/Dialect/Ops.h"

using namespace mlir;
using namespace amp;
using namespace amp::shape_check;

/// All trials together visit about this many ops, which takes a few seconds.
static constexpr int64_t kBudget = 1'000'000;
static constexpr size_t kMostHelps = 4, kMostHelpsOfAKind = 2,
                        kMostAlternatives = 3;

/// A change that removes the error.
struct FixFinder::Trial {
  SizeStep::Kind kind;
  /// "giving", the ops that it may go to, and "a stride of 2".
  std::string verb;
  SmallVector<std::string> subjects;
  std::string object;
  SmallVector<size_t> alsoRemoves;
  bool leavesErrors = false;
  /// The first error that it brings about or uncovers.
  std::optional<ShapeError> sequel;

  /// A declaration is easily changed to match.
  int getHarm() const { return !sequel ? 0 : sequel->output ? 1 : 2; }
};

FixFinder::FixFinder(const ShapeAnalysis &shapes)
    : shapes(shapes), budget(kBudget) {}

std::optional<ShapeAnalysis> FixFinder::analyse(ArrayRef<Amendment> amendments,
                                                Operation *stopAt,
                                                bool keepsHistory) {
  if (budget <= 0)
    return std::nullopt;
  std::optional<ShapeAnalysis> result(
      std::in_place, shapes.getFunction(),
      ShapeOptions{.inputs = shapes.getOptions().inputs,
                   .amendments = llvm::to_vector_of<Amendment>(amendments),
                   .keepsHistory = keepsHistory,
                   .stopAt = stopAt});
  budget -= static_cast<int64_t>(result->countVisits());
  return result;
}

/// TensorFlow resizes images as they are, and slides windows over their
/// transpose.
static bool hasChannelsLast(Operation *op) {
  return getCompound(op) &&
         (isa<ResizeOp>(op) ? getSourceType(op).starts_with("Resize")
                            : isInner(op->getOperand(0)) &&
                                  !getSourceType(op).starts_with("aten."));
}

/// "to 64x64 (512 / 8)".
static std::string describeResize(const ShapeAnalysis &after,
                                  ArrayRef<Amendment> amendments) {
  const Amendment &last = amendments.back();
  const std::optional<Shape> &result = after.get(last.op->getResult(0)).shape;
  if (!result || last.index >= result->size())
    return llvm::formatv("with {0} in its list",
                         formatElement(after.getSymbols(), {{}, last.value}));
  std::string why =
      getElementType(last.op->getOperand(last.operand)).isInteger()
          ? relateToInput(after, (*result)[last.index], last.index,
                          result->size())
          : "a scale of " + formatElement(after.getSymbols(), {{}, last.value});
  // The batch and the channels go without saying.
  bool isSpatial = llvm::all_of(
      amendments, [](const Amendment &each) { return each.index >= 2; });
  ArrayRef<Dim> shown = ArrayRef(*result).drop_front(isSpatial ? 2 : 0);
  if (hasChannelsLast(last.op) && result->size() == 4 &&
      amendments.front().index > 0 && last.index < 3)
    shown = ArrayRef(*result).slice(1, 2);
  return "to " + after.getSymbols().format(shown) +
         (why.empty() ? "" : " (" + why + ")");
}

static std::string describeSizes(const ShapeAnalysis &shapes,
                                 ArrayRef<Amendment> amendments) {
  Operation *op = amendments.front().op;
  unsigned operand = amendments.front().operand;
  Shape sizes;
  for (const Element &element : *shapes.get(op->getOperand(operand)).contents)
    sizes.push_back(element.integer);
  for (const Amendment &each : amendments)
    sizes[each.index] = static_cast<int64_t>(each.value);
  const Symbols &symbols = shapes.getSymbols();
  if (isa<ReshapeOp, ExpandOp, ConstantOfShapeOp>(op))
    return "the target " + symbols.format(sizes);
  static constexpr std::array kSliceNames = {"starts", "ends", "axes", "steps"};
  return llvm::formatv("the {0} {1}",
                       isa<SliceOp>(op) ? kSliceNames[std::min(operand - 1, 3U)]
                       : isa<PadOp>(op) ? "pads"
                       : isa<TileOp>(op) ? "repeats"
                                         : "sizes",
                       llvm::join(llvm::map_range(sizes,
                                                  [&](const Dim &size) {
                                                    return symbols.format(size);
                                                  }),
                                  ", "));
}

static std::string describeWeight(const ShapeAnalysis &shapes,
                                  const Amendment &change) {
  Value weight = change.op->getOperand(change.operand);
  auto count = static_cast<int64_t>(change.value);
  if (auto conv = dyn_cast<ConvOp>(change.op); conv && change.operand == 1) {
    if (change.index == 0)
      return llvm::formatv("{0} output channels", count);
    if (change.index == 1)
      return llvm::formatv("a filter for {0} input channels",
                           count * conv.getGroup());
  }
  if (getSourceType(change.op) == "aten.linear" &&
      isa<GemmOp, MatmulOp>(change.op) && change.operand == 1)
    return llvm::formatv("{0} {1} features", count,
                         change.index == isa<GemmOp>(change.op) ? "input"
                                                                : "output");
  Shape sizes = *shapes.get(weight).shape;
  sizes[change.index] = count;
  return llvm::formatv("{0} {1} as input {2}",
                       sizes.size() > 1 ? "weights of" : "a vector of",
                       shapes.getSymbols().format(sizes), change.operand);
}

std::optional<FixFinder::Trial>
FixFinder::attempt(const ShapeError &error, ArrayRef<Amendment> amendments) {
  std::optional<ShapeAnalysis> after = analyse(amendments, error.op);
  auto isIn = [](const ShapeError &wanted, const ShapeAnalysis &analysis) {
    return llvm::any_of(analysis.getErrors(), [&](const ShapeError &each) {
      return isSamePlace(each, wanted);
    });
  };
  if (!after || isIn(error, *after))
    return std::nullopt;
  const Amendment &first = amendments.front();
  Trial trial{first.kind, "giving", {describe(first.op)}};
  for (const ShapeError &each : after->getErrors()) {
    if (isIn(each, shapes)) {
      trial.leavesErrors = true;
      continue;
    }
    // An earlier failure would only hide this error.
    if (each.op->getBlock() != error.op->getBlock() ||
        each.op->isBeforeInBlock(error.op))
      return std::nullopt;
    if (!trial.sequel)
      trial.sequel = each;
  }
  for (auto [index, each] : llvm::enumerate(shapes.getErrors()))
    if (&each > &error && !trial.sequel.has_value() && !isIn(each, *after))
      trial.alsoRemoves.push_back(index);

  if (first.kind == SizeStep::Kind::Weight) {
    trial.object = describeWeight(shapes, first);
  } else if (first.kind != SizeStep::Kind::Given) {
    trial.object = "a stride of " + std::to_string(int64_t(first.value));
    const auto &input = shapes.get(first.op->getOperand(0)).shape;
    if (amendments.size() == 1 && (!input || input->size() > 3))
      trial.object +=
          " on axis " +
          std::to_string(first.index + (hasChannelsLast(first.op) ? 1 : 2));
  } else if (isa<ResizeOp, ForeignOp>(first.op)) {
    trial.verb = "resizing";
    trial.object = describeResize(*after, amendments);
  } else {
    trial.object = describeSizes(shapes, amendments);
  }
  return trial;
}

Advice FixFinder::advise(const ShapeError &error, bool sizesOnly) {
  std::vector<Trial> trials;
  if (budget <= 0)
    return {};
  DenseSet<std::pair<Operation *, unsigned>> settled;
  for (const Candidate &candidate : proposeFixes(shapes, error)) {
    const Amendment &first = candidate.front();
    std::pair place(first.op, first.operand);
    auto isSettledAlike = [&](const Trial &trial) {
      return trial.kind == first.kind && !trial.sequel && !trial.leavesErrors;
    };
    if ((sizesOnly && first.kind != SizeStep::Kind::Given) ||
        settled.contains(place) ||
        size_t(llvm::count_if(trials, isSettledAlike)) > kMostAlternatives)
      continue;
    if (std::optional<Trial> trial = attempt(error, candidate)) {
      if (!trial->sequel)
        settled.insert(place);
      trials.push_back(std::move(*trial));
    }
  }
  if (trials.empty())
    return {};
  auto getRank = [](const Trial &trial) {
    return std::pair(trial.getHarm(), -int(trial.alsoRemoves.size()));
  };
  llvm::stable_sort(trials,
                    [&](auto &a, auto &b) { return getRank(a) < getRank(b); });

  // Changes that differ only in their op share a line.
  std::vector<Trial> lines;
  for (Trial &trial : trials) {
    if (getRank(trial) != getRank(trials.front()) ||
        (trial.getHarm() == 2 && !lines.empty()))
      break;
    auto alike = llvm::find_if(lines, [&](const Trial &line) {
      return line.object == trial.object && !line.sequel;
    });
    size_t ofItsKind = llvm::count_if(
        lines, [&](const Trial &line) { return line.kind == trial.kind; });
    if (alike == lines.end() && lines.size() < kMostHelps &&
        ofItsKind < (trial.sequel ? 1 : kMostHelpsOfAKind))
      lines.push_back(trial);
    else if (alike != lines.end() && alike->subjects.size() < kMostAlternatives)
      alike->subjects.push_back(trial.subjects.front());
  }
  Advice advice{{}, lines.front().alsoRemoves};
  for (const Trial &line : lines) {
    std::string outcome = line.leavesErrors || line.sequel
                              ? "removes this error"
                              : "makes the whole graph check";
    if (line.sequel)
      outcome += llvm::formatv(
          "; then {0} {1}", describePlace(shapes.getFunction(), *line.sequel),
          line.sequel->message);
    advice.helps.push_back(llvm::formatv("{0} {1} {2} {3}", line.verb,
                                         listAll(line.subjects, "or"),
                                         line.object, outcome));
  }
  return advice;
}

/// The constant behind an error that holds the batch, or else a multiple of it.
static const SizeStep *findBakedBatch(const ShapeAnalysis &shapes,
                                      const ShapeError &error, int64_t baked) {
  const SizeStep *multiple = nullptr;
  for (const auto &[a, b] : error.clashes)
    for (const Dim &size : {b, a})
      for (unsigned id : getAncestors(shapes, size)) {
        const SizeStep &step = shapes.getStep(id);
        int64_t value = step.value.integer.getConstant().value_or(0);
        if (step.kind != SizeStep::Kind::Given || step.from.empty() ||
            shapes.getStep(step.from[0]).kind != SizeStep::Kind::Literal ||
            value <= 0 || value % baked ||
            !isa<ReshapeOp, ExpandOp, TileOp, ConstantOfShapeOp, ResizeOp>(
                step.op))
          continue;
        if (value == baked)
          return &step;
        if (!multiple && step.index == 0)
          multiple = &step;
      }
  return multiple;
}

std::optional<std::string> FixFinder::unbakeBatch(int64_t baked, int64_t given,
                                                  StringRef input) {
  // Each place hides the next, so they are found one after another.
  SmallVector<Amendment> amendments;
  llvm::SetVector<Operation *> places;
  while (std::optional<ShapeAnalysis> now =
             analyse(amendments, nullptr, /*keepsHistory=*/true)) {
    size_t known = amendments.size();
    bool isClean = true;
    for (const ShapeError &error : now->getErrors()) {
      isClean &= error.output.has_value();
      const SizeStep *step = findBakedBatch(*now, error, baked);
      if (!step || error.output)
        continue;
      int64_t multiple = *step->value.integer.getConstant() / baked;
      amendments.push_back({step->kind, step->op, step->operand, step->index,
                            double(multiple) * double(given)});
      places.insert(step->op);
    }
    if (isClean && !places.empty()) {
      SmallVector<std::string> names;
      shapes.getFunction().walk([&](Operation *op) {
        if (places.contains(op) && names.size() < kMostAlternatives)
          names.push_back(describe(op));
      });
      if (places.size() > names.size())
        names.push_back(std::to_string(places.size() - names.size()) + " more");
      return llvm::formatv(
          "a batch of {0} is baked into {1}; taking it from input '{2}' "
          "instead, as an export with a dynamic batch does, {3}",
          baked, listAll(names), input,
          now->getErrors().empty()
              ? "makes the whole graph check"
              : "leaves only the outputs' declarations to change");
    }
    if (amendments.size() == known)
      break;
  }
  return std::nullopt;
}
