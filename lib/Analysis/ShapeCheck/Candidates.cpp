// Guesses which number of a model is wrong, and what it should be.

#include "Fixes.h"
#include "Story.h"
#include "amp/Dialect/Names.h"
#include "amp/Dialect/Parameters.h"
#include "llvm/ADT/MapVector.h"

#include <cmath>

using namespace mlir;
using namespace amp;
using namespace amp::shape_check;

static constexpr size_t kMostKnobs = 400, kMostRegroupings = 3;

namespace {
/// A number that a clashing size follows from.
struct Knob {
  const SizeStep *step;
  size_t clash;
  /// How the size must change to match the other. Either may be NaN.
  double ratio, difference;
};

/// What to make of a knob's value.
using Recipe = std::function<double(double, const Knob &)>;

struct Guess {
  Candidate amendments;
  /// Lower is likelier: by kind, and then by how much more usual it makes the
  /// op among those like it.
  std::pair<int, double> rank;
};

class Proposer {
public:
  Proposer(const ShapeAnalysis &shapes, const ShapeError &error);
  std::vector<Candidate> run();

private:
  void findKnobs(const Dim &size, const Dim &other, size_t clash);
  void propose(ArrayRef<Knob> group);
  void add(ArrayRef<Knob> knobs, const Recipe &recipe);
  void regroup(ReshapeOp op);
  int getPriority(const Candidate &amendments) const;

  const ShapeAnalysis &shapes;
  const ShapeError &error;
  /// By op and operand. Strides go by the operand -1.
  llvm::MapVector<std::pair<Operation *, int>, SmallVector<Knob>> knobs;
  llvm::StringMap<int> usage;
  std::vector<Guess> guesses;
};
} // namespace

static bool isStride(SizeStep::Kind kind) {
  return kind == SizeStep::Kind::Window || kind == SizeStep::Kind::Spread;
}

/// NaN for a step that no fix changes.
static double getNumber(const SizeStep &step) {
  if (isStride(step.kind))
    return static_cast<double>(step.stride);
  std::optional<int64_t> constant = step.value.integer.getConstant();
  if (step.kind != SizeStep::Kind::Weight && step.kind != SizeStep::Kind::Given)
    return NAN;
  // Where a node measures a tensor itself, the user has no number to change.
  if (auto measure = step.op->getOperand(step.operand).getDefiningOp<ShapeOp>();
      measure && isPart(measure))
    return NAN;
  return constant ? static_cast<double>(*constant)
                  : step.value.real.value_or(NAN);
}

/// The same for like numbers of like ops.
static std::string getUsageKey(const SizeStep &step, double number) {
  std::vector<int64_t> kernel = Parameters(step.op).getInts("kernel_shape");
  return llvm::formatv("{0} {1} {2} {3} {4} {5}", getOpType(step.op),
                       llvm::make_range(kernel.begin(), kernel.end()),
                       static_cast<int>(step.kind), step.operand, step.index,
                       number);
}

Proposer::Proposer(const ShapeAnalysis &shapes, const ShapeError &error)
    : shapes(shapes), error(error) {
  for (const SizeStep &step : shapes.getHistory())
    if (double number = getNumber(step); !std::isnan(number))
      ++usage[getUsageKey(step, number)];
}

void Proposer::findKnobs(const Dim &size, const Dim &other, size_t clash) {
  auto toReal = [](const Dim &dim) {
    std::optional<int64_t> constant = dim.getConstant();
    return constant ? static_cast<double>(*constant) : NAN;
  };
  Dim common = size.getCommonFactor(other);
  double ratio =
      toReal(other.divideExactly(common)) / toReal(size.divideExactly(common));
  llvm::SetVector<unsigned> others = getAncestors(shapes, other);
  size_t count = 0;
  for (unsigned id : getAncestors(shapes, size))
    // A number behind both sizes can only matter if they are close.
    if (const SizeStep &step = shapes.getStep(id);
        !std::isnan(getNumber(step)) &&
        (!others.contains(id) || std::abs(std::log2(ratio)) < 1) &&
        ++count <= kMostKnobs)
      knobs[{step.op, isStride(step.kind) ? -1 : int(step.operand)}].push_back(
          {&step, clash, ratio, toReal(other - size)});
}

/// Whether each run of sizes that matches the other's is only merged or split.
static bool isRegrouping(ArrayRef<int64_t> input, ArrayRef<int64_t> target) {
  for (size_t i = 0, j = 0; i < input.size() && j < target.size();) {
    double a = 1, b = 1;
    size_t merged = 0, split = 0;
    do {
      bool takesInput = a <= b && i < input.size();
      if (!takesInput && j == target.size())
        return true;
      int64_t size = takesInput ? input[i++] : target[j++];
      (takesInput ? a : b) *= static_cast<double>(size);
      (takesInput ? merged : split) += size != 1;
    } while (a != b);
    if (merged > 1 && split > 1)
      return false;
  }
  return true;
}

int Proposer::getPriority(const Candidate &amendments) const {
  enum : uint8_t { Resize, Sizes, Regrouped, Stride, Weight, Scrambled };
  const Amendment &first = amendments.front();
  if (first.kind != SizeStep::Kind::Given)
    return isStride(first.kind) ? Stride : Weight;
  // A slice's step, or a pad that crops, is seldom what was meant.
  if ((isa<SliceOp>(first.op) && first.operand == 4) ||
      (isa<PadOp>(first.op) && first.value < 0))
    return Scrambled;
  if (!isa<ReshapeOp>(first.op))
    return isa<ResizeOp, ForeignOp>(first.op) ? Resize : Sizes;
  auto input = shapes.get(first.op->getOperand(0)).getStaticShape();
  SmallVector<int64_t> target;
  for (const Element &element : *shapes.get(first.op->getOperand(1)).contents)
    target.push_back(element.integer.getConstant().value_or(-1));
  for (const Amendment &each : amendments)
    target[each.index] = static_cast<int64_t>(each.value);
  if (input && *llvm::min_element(target) > 0 && !isRegrouping(*input, target))
    return Scrambled;
  return amendments.size() > 1 ? Regrouped : Sizes;
}

void Proposer::add(ArrayRef<Knob> group, const Recipe &recipe) {
  Guess guess;
  for (const Knob &knob : group) {
    const SizeStep &step = *knob.step;
    double old = getNumber(step), value = recipe(old, knob);
    if (!step.value.real && std::abs(value - std::round(value)) < 1e-6)
      value = std::round(value);
    bool mayBeAny = isa<SliceOp, PadOp>(step.op);
    if (!(std::abs(value) < 0x1p31) ||
        (!mayBeAny && (value <= 0 || old <= 0)) ||
        (!step.value.real && value != std::round(value)))
      return;
    Amendment amendment{step.kind, step.op, step.operand, step.index, value};
    if (value == old || llvm::is_contained(guess.amendments, amendment))
      continue;
    guess.amendments.push_back(amendment);
    guess.rank.second = usage.lookup(getUsageKey(step, old)) /
                        (usage.lookup(getUsageKey(step, value)) + 0.5);
  }
  if (guess.amendments.empty())
    return;
  // A bias has a value for each output channel.
  Amendment first = guess.amendments.front();
  Operation *op = first.op;
  if (first.kind == SizeStep::Kind::Weight && first.operand == 1 &&
      isa<ConvOp, GemmOp, ForeignOp>(op) && op->getNumOperands() == 3) {
    bool isFirstAxis = isa<ConvOp>(op) || Parameters(op).getInt("transB");
    if (first.index == (isFirstAxis ? 0 : 1))
      guess.amendments.push_back({first.kind, op, 2, 0, first.value});
  }
  guess.rank.first = getPriority(guess.amendments);
  guesses.push_back(std::move(guess));
}

void Proposer::propose(ArrayRef<Knob> group) {
  std::vector<Recipe> recipes = {
      [](double old, const Knob &knob) { return old * knob.ratio; },
      [](double old, const Knob &knob) { return old / knob.ratio; }};
  const SizeStep &step = *group.front().step;
  if (isStride(step.kind)) {
    for (double stride : {1, 2, 3, 4})
      recipes.emplace_back([=](double, const Knob &) { return stride; });
    for (const Recipe &recipe : recipes)
      add(group, recipe);
    return;
  }
  if (step.value.real) {
    // Rounding on the way hides a plain factor.
    recipes.insert(recipes.begin(), [](double old, const Knob &knob) {
      return old * std::exp2(std::round(std::log2(knob.ratio)));
    });
  } else {
    for (double sign : {1, -1})
      recipes.emplace_back([=](double old, const Knob &knob) {
        return old + sign * knob.difference;
      });
  }
  // Height and width change together: each in its own clash, or both in one.
  SmallVector<Knob> across;
  for (const Knob &knob : group)
    if (across.empty() || across.back().clash != knob.clash)
      across.push_back(knob);
  for (const Recipe &recipe : recipes) {
    add(across, recipe);
    for (const Knob &knob : group)
      add(knob, recipe);
  }
  if (group.size() > 1)
    add(group.take_back(2), [](double old, const Knob &knob) {
      return old * std::sqrt(knob.ratio);
    });
}

/// Targets of the same rank that merge neighbouring axes of the input, and that
/// look the most like the one which failed.
void Proposer::regroup(ReshapeOp op) {
  static constexpr size_t kMostAxes = 10;
  auto input = error.operands[0].getStaticShape();
  const auto &stated = error.operands[1].contents;
  if (!input || !stated || input->empty() || input->size() > kMostAxes)
    return;
  std::vector<Guess> found;
  for (unsigned cuts = 0; cuts < 1U << (input->size() - 1); ++cuts) {
    if (llvm::popcount(cuts) + 1 != static_cast<int>(stated->size()))
      continue;
    SmallVector<int64_t> target = {input->front()};
    for (auto [axis, size] : llvm::enumerate(llvm::drop_begin(*input)))
      (cuts >> axis & 1 ? target.emplace_back(1) : target.back()) *= size;
    Guess guess;
    for (auto [axis, size, old] : llvm::enumerate(target, *stated)) {
      if (!old.integer.is(size) && !old.integer.is(-1))
        guess.amendments.push_back({SizeStep::Kind::Given, op, 1,
                                    static_cast<unsigned>(axis),
                                    static_cast<double>(size)});
      if (axis && old.integer.equals((*stated)[axis - 1].integer))
        guess.rank.second += size != target[axis - 1];
    }
    if (guess.amendments.empty())
      continue;
    guess.rank = {getPriority(guess.amendments),
                  guess.rank.second +
                      static_cast<double>(guess.amendments.size())};
    found.push_back(std::move(guess));
  }
  llvm::stable_sort(found, [](auto &a, auto &b) { return a.rank < b.rank; });
  llvm::append_range(guesses, ArrayRef(found).take_front(kMostRegroupings));
}

std::vector<Candidate> Proposer::run() {
  for (auto [index, clash] : llvm::enumerate(error.clashes)) {
    findKnobs(clash.first, clash.second, index);
    findKnobs(clash.second, clash.first, index);
  }
  for (auto &[place, group] : knobs)
    propose(group);
  if (auto op = dyn_cast<ReshapeOp>(error.op))
    regroup(op);
  llvm::stable_sort(guesses, [](auto &a, auto &b) { return a.rank < b.rank; });
  std::vector<Candidate> candidates;
  for (Guess &guess : guesses)
    if (!llvm::is_contained(candidates, guess.amendments))
      candidates.push_back(std::move(guess.amendments));
  return candidates;
}

std::vector<Candidate> shape_check::proposeFixes(const ShapeAnalysis &shapes,
                                                 const ShapeError &error) {
  return Proposer(shapes, error).run();
}
