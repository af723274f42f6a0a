// Each size gets the set of values that it may take. A condition on several
// sizes either narrows their sets, or is stated as it stands. One that seeded
// sample points show to follow from the earlier ones is left out.

#include "Requirements.h"

#include "Story.h"
#include "llvm/ADT/MapVector.h"

#include <random>

using namespace mlir;
using namespace amp;
using namespace amp::shape_check;

static constexpr size_t kPoints = 128, kMostWitnesses = 8;

namespace {
class RequirementFinder {
public:
  explicit RequirementFinder(Solver &solver)
      : solver(solver), inputs(solver.shapes.getInputSizes()),
        sets(inputs.size()) {}
  std::vector<Requirement> run();

private:
  struct SizeSet {
    std::optional<std::vector<int64_t>> allowed;
    Operation *op = nullptr;
    size_t mostRemoved = 0;
  };
  ArrayRef<int64_t> getAllowed(unsigned size) {
    const auto &allowed = sets[size].allowed;
    return allowed ? ArrayRef(*allowed) : solver.getTrials(size);
  }
  std::vector<int64_t> scan(const Clause &clause, Point point, unsigned size);
  bool narrow(const Clause &clause, unsigned size,
              std::vector<int64_t> allowed);
  void drawPoints();
  void keepPoints();
  bool isImplied(const Clause &clause);
  bool hasOutlier(const Clause &clause, Point point,
                  ArrayRef<std::vector<int64_t>> found);
  bool separate(const Clause &clause);
  std::string state(const Clause &clause);
  std::vector<Requirement> stateSets();

  Solver &solver;
  ArrayRef<InputSize> inputs;
  std::vector<SizeSet> sets;
  SmallVector<const Clause *> accepted;
  /// They meet the accepted clauses.
  std::vector<Point> points;
};
} // namespace

std::vector<int64_t> RequirementFinder::scan(const Clause &clause, Point point,
                                             unsigned size) {
  std::vector<int64_t> allowed;
  for (int64_t value : getAllowed(size))
    if (point[size] = value; solver.holds(clause, point))
      allowed.push_back(value);
  return allowed;
}

bool RequirementFinder::narrow(const Clause &clause, unsigned size,
                               std::vector<int64_t> allowed) {
  SizeSet &set = sets[size];
  size_t removed = getAllowed(size).size() - allowed.size();
  if (!removed)
    return false;
  if (removed > set.mostRemoved)
    std::tie(set.op, set.mostRemoved) =
        std::pair(clause.condition->op, removed);
  set.allowed = std::move(allowed);
  return true;
}

void RequirementFinder::keepPoints() {
  std::vector<Point> kept;
  for (const Point &point : points)
    if (std::optional<Point> moved = solver.satisfy(accepted, point))
      kept.push_back(std::move(*moved));
  points = std::move(kept);
}

void RequirementFinder::drawPoints() {
  std::mt19937 random; // NOLINT(bugprone-random-generator-seed)
  points.assign(kPoints, Point(inputs.size(), 1));
  for (auto [index, point] : llvm::enumerate(points))
    for (auto [size, value] : llvm::enumerate(point)) {
      // One size at a time may be very large, so that products stay in range.
      ArrayRef<int64_t> values = getAllowed(size);
      if (index % (4 * inputs.size()) != size)
        values = values.take_front(std::max<size_t>(
            1, llvm::upper_bound(values, 8 << random() % 9) - values.begin()));
      value = values[random() % values.size()];
    }
  keepPoints();
}

bool RequirementFinder::isImplied(const Clause &clause) {
  return llvm::all_of(
      points, [&](const Point &point) { return solver.holds(clause, point); });
}

/// Whether the clause also holds outside the sets `found`, as a fixed area does
/// for sides that are far from square.
bool RequirementFinder::hasOutlier(const Clause &clause, Point point,
                                   ArrayRef<std::vector<int64_t>> found) {
  static constexpr size_t kMostTried = 64;
  unsigned a = clause.sizes.back(), b = clause.sizes.end()[-2];
  for (int64_t value : getAllowed(a).take_front(kMostTried))
    if (point[a] = value; !llvm::binary_search(found.back(), value))
      for (int64_t other : scan(clause, point, b))
        if (point[b] = other; llvm::all_of(accepted, [&](const Clause *each) {
              return solver.holds(*each, point);
            }))
          return true;
  return false;
}

/// Narrows the sets of the sizes for which the clause asks the same whatever
/// the others are. True if that is all that it asks.
bool RequirementFinder::separate(const Clause &clause) {
  std::vector<Point> witnesses;
  for (const Point &point : points)
    if (!llvm::is_contained(witnesses, point) &&
        witnesses.size() < kMostWitnesses &&
        llvm::all_of(point, [](int64_t size) { return size < Solver::kLarge; }))
      witnesses.push_back(point);
  if (witnesses.empty())
    return false;
  std::vector<std::vector<int64_t>> found;
  for (unsigned size : clause.sizes) {
    found.push_back(scan(clause, witnesses.front(), size));
    for (const Point &point : llvm::drop_begin(witnesses))
      if (scan(clause, point, size) != found.back())
        return false;
  }
  if (hasOutlier(clause, witnesses.front(), found))
    return false;
  bool narrows = false;
  for (auto [size, allowed] : llvm::zip(clause.sizes, found))
    narrows |= !allowed.empty() && narrow(clause, size, std::move(allowed));
  return narrows;
}

std::string RequirementFinder::state(const Clause &clause) {
  const SizeCondition &condition = *clause.condition;
  auto show = [&](const Dim &size) {
    for (const InputSize &input : inputs)
      if (size.equals(Dim::symbol(input.symbol)))
        return input.name;
    return solver.shapes.getSymbols().format(size);
  };
  bool isSwapped = condition.a.getConstant().has_value();
  static constexpr std::array kForms = {
      std::pair("{0} must equal {1}", "{1} must equal {0}"),
      std::pair("{0} must equal {1}, unless one of them is 1",
                "{1} must be {0} or 1"),
      std::pair("{0} must be at least {1}", "{1} must be at most {0}"),
      std::pair("{0} must be a multiple of {1}", "{1} must divide {0}")};
  auto [plain, swapped] = kForms[static_cast<size_t>(condition.kind)];
  std::string text = llvm::formatv(isSwapped ? swapped : plain,
                                   show(condition.a), show(condition.b));
  if (!condition.guard.is(1))
    text += " where " + show(condition.guard) + " is 1";
  if (text.find_first_of("([?") == std::string::npos)
    return text;
  // A formula that is too long to print has only a number for a name.
  if (StringRef(text).contains('?'))
    text =
        listAll(llvm::map_to_vector(
            clause.sizes, [&](unsigned size) { return inputs[size].name; })) +
        " must suit each other";
  SmallVector<const Clause *> all = accepted;
  all.push_back(&clause);
  if (std::optional<Point> point = solver.satisfy(all, solver.getUsualPoint()))
    text +=
        ", as where " +
        listAll(llvm::map_to_vector(clause.sizes, [&](unsigned size) {
          return inputs[size].name + " is " + std::to_string((*point)[size]);
        }));
  return text;
}

/// Sizes with the same set share a sentence.
std::vector<Requirement> RequirementFinder::stateSets() {
  llvm::MapVector<std::pair<std::string, std::string>, SmallVector<unsigned, 2>,
                  std::map<std::pair<std::string, std::string>, unsigned>>
      groups;
  for (auto [size, set] : llvm::enumerate(sets))
    if (set.allowed)
      groups[describeSizeSet(solver.getTrials(size), *set.allowed)].push_back(
          size);
  std::vector<Requirement> requirements;
  for (const auto &[forms, sizes] : groups)
    requirements.push_back(
        {listAll(llvm::map_to_vector(
             sizes, [&](unsigned size) { return inputs[size].name; })) +
             " must be " + (sizes.size() > 1 ? forms.second : forms.first),
         sets[sizes.front()].op, sizes});
  return requirements;
}

std::vector<Requirement> RequirementFinder::run() {
  std::vector<Requirement> relations;
  auto add = [&](const Clause &clause) {
    relations.push_back({state(clause), clause.condition->op, clause.sizes});
  };
  SmallVector<const Clause *> joint;
  for (const Clause *clause : solver.getClauses()) {
    unsigned size = clause->sizes.front();
    if (clause->sizes.size() > 1)
      joint.push_back(clause);
    else if (solver.isExhausted())
      break;
    else if (auto allowed = scan(*clause, Point(inputs.size()), size);
             allowed.empty())
      add(*clause); // Another branch, or another op, asks the opposite.
    else if (narrow(*clause, size, std::move(allowed)))
      accepted.push_back(clause);
  }
  if (!joint.empty())
    drawPoints();
  for (const Clause *clause : joint) {
    if (isImplied(*clause) || solver.isExhausted())
      continue;
    accepted.push_back(clause);
    std::vector<Point> before = points;
    keepPoints();
    if (!separate(*clause))
      add(*clause);
    if (points.empty()) {
      accepted.pop_back();
      points = std::move(before);
    }
  }
  std::vector<Requirement> requirements = stateSets();
  llvm::append_range(requirements, relations);
  return requirements;
}

std::vector<Requirement> shape_check::findRequirements(Solver &solver) {
  return RequirementFinder(solver).run();
}
