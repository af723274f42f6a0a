#include "Solver.h"

#include "llvm/ADT/StringSet.h"

#include <cmath>

using namespace mlir;
using namespace amp;
using namespace amp::shape_check;

/// Every size up to this is tried, and this many around any other.
static constexpr int64_t kDense = 2048;
/// How far two sizes move, each on its own.
static constexpr int64_t kReach = 128;
/// About ten seconds' worth.
static constexpr int64_t kMostEvaluations = 40'000'000;

static SmallVector<unsigned, 2> getSymbolsOf(const Symbols &symbols,
                                             const SizeCondition &condition) {
  SmallVector<unsigned, 2> all;
  for (const Dim *dim : {&condition.a, &condition.b, &condition.guard})
    llvm::append_range(all, symbols.getFreeSymbols(*dim));
  llvm::sort(all);
  all.erase(llvm::unique(all), all.end());
  return all;
}

bool Solver::canDecide(const SizeCondition &condition) const {
  SmallVector<unsigned, 2> all = getSymbolsOf(shapes.getSymbols(), condition);
  return condition.a.isKnown() && condition.b.isKnown() &&
         condition.guard.isKnown() && !all.empty() &&
         all.back() < shapes.getInputSizes().size();
}

Solver::Solver(const ShapeAnalysis &shapes)
    : shapes(shapes), valuation(shapes.getSymbols()),
      trials(shapes.getInputSizes().size()) {
  llvm::StringSet<> seen;
  for (const SizeCondition &condition : shapes.getConditions())
    if (canDecide(condition) &&
        seen.insert(llvm::formatv("{0}{1}{2}{3}{4}", int(condition.kind),
                                  condition.isOptional, condition.a.getKey(),
                                  condition.b.getKey(),
                                  condition.guard.getKey())
                        .str())
            .second)
      clauses.push_back(
          {&condition, getSymbolsOf(shapes.getSymbols(), condition)});
}

SmallVector<const Clause *> Solver::getClauses() const {
  return llvm::to_vector_of<const Clause *>(llvm::make_pointer_range(clauses));
}

bool Solver::isExhausted() const {
  static constexpr int64_t kQuestionCost = 100;
  return evaluations + *shapes.getSymbols().questions * kQuestionCost >
         kMostEvaluations;
}

std::optional<int64_t> Solver::evaluate(const Dim &size, const Clause &clause,
                                        const Point &point) {
  for (unsigned each : clause.sizes)
    valuation.assign(each, point[each]);
  return valuation.evaluate(size);
}

bool Solver::holds(const Clause &clause, const Point &point) {
  ++evaluations;
  const SizeCondition &condition = *clause.condition;
  if (evaluate(condition.guard, clause, point) == 0)
    return true;
  std::optional<int64_t> a = valuation.evaluate(condition.a),
                         b = valuation.evaluate(condition.b);
  if (!a || !b)
    return false;
  switch (condition.kind) {
  case SizeCondition::Kind::Equal:
    return a == b;
  case SizeCondition::Kind::Broadcasts:
    return a == b || a == 1 || b == 1;
  case SizeCondition::Kind::AtLeast:
    return a >= b;
  case SizeCondition::Kind::MultipleOf:
    return *b > 0 ? *a % *b == 0 : a == 0;
  }
  llvm_unreachable("every relation is evaluated");
}

/// The latest relation is the one that failed, so it is the quickest to fail.
bool Solver::holdsAll(Clauses wanted, const Point &point) {
  return !isExhausted() &&
         llvm::all_of(llvm::reverse(wanted), [&](const Clause *clause) {
           return holds(*clause, point);
         });
}

/// Where a clause's first side parts from, or passes, `times` the second.
std::optional<int64_t> Solver::findCrossing(const Clause &clause,
                                            int64_t times) {
  static constexpr int64_t kHuge = int64_t{1} << 36;
  const SizeCondition &condition = *clause.condition;
  Point point(trials.size());
  Dim scaled = condition.b * times;
  auto compare = [&](int64_t value) {
    point[clause.sizes.front()] = value;
    return evaluate(condition.a, clause, point) <=>
           evaluate(scaled, clause, point);
  };
  int64_t low = times > 1 ? 1 : kDense, high = kLarge;
  std::strong_ordering first = compare(low);
  // Up there f32 rounds sizes, and two sides that both grow would part by that.
  if (compare(high) == first &&
      (condition.a.getConstant() || condition.b.getConstant()))
    high = kHuge;
  if (compare(high) == first || !evaluate(condition.a, clause, point) ||
      !evaluate(scaled, clause, point))
    return std::nullopt;
  while (high - low > 1) {
    int64_t middle = (low + high) / 2;
    (compare(middle) == first ? low : high) = middle;
  }
  return high;
}

ArrayRef<int64_t> Solver::getTrials(unsigned size) {
  static constexpr size_t kMostStarts = 12;
  std::vector<int64_t> &values = trials[size];
  if (!values.empty())
    return values;
  llvm::SmallSetVector<int64_t, 4> starts;
  starts.insert_range(ArrayRef<int64_t>{1, kLarge});
  auto surround = [&](int64_t value) {
    starts.insert(std::max<int64_t>(1, value - kDense / 2));
  };
  for (const Clause &clause : clauses) {
    if (clause.sizes.size() != 1 || clause.sizes.front() != size ||
        starts.size() >= kMostStarts)
      continue;
    if (std::optional<int64_t> crossing = findCrossing(clause, 1))
      surround(*crossing);
    if (clause.condition->kind != SizeCondition::Kind::MultipleOf ||
        clause.condition->b.getConstant().value_or(0) <= kDense / 4)
      continue;
    // The multiples of a large number are too sparse to be met by chance.
    auto second = findCrossing(clause, 2), third = findCrossing(clause, 3);
    if (!second || third <= second)
      continue;
    int64_t period = *third - *second;
    for (int64_t steps : {int64_t{0}, int64_t{1}, kLarge / period + 2})
      surround(*second + steps * period);
  }
  for (int64_t start : starts)
    llvm::append_range(values, llvm::seq(start, start + kDense));
  llvm::sort(values);
  values.erase(llvm::unique(values), values.end());
  return values;
}

/// Gives all the `sizes` one value, the nearest to the first's that works.
std::optional<Point> Solver::move(Clauses wanted, Point point,
                                  ArrayRef<unsigned> sizes,
                                  Direction direction) {
  ArrayRef<int64_t> values = getTrials(sizes.front());
  int64_t from = point[sizes.front()];
  auto works = [&](int64_t value) {
    for (unsigned size : sizes)
      point[size] = value;
    return value >= 1 && holdsAll(wanted, point);
  };
  // Large sizes have no trials around them.
  int64_t reach = kDense / 2;
  if (const SizeCondition &last = *wanted.back()->condition;
      last.kind == SizeCondition::Kind::MultipleOf && sizes.size() == 1)
    reach = std::clamp(last.b.getConstant().value_or(0), reach, kLarge / 8);
  for (int64_t away = 0; from > kDense / 2 && away <= reach; ++away)
    if ((direction != Direction::Up && works(from - away)) ||
        (direction != Direction::Down && works(from + away)))
      return point;
  const int64_t *up = llvm::lower_bound(values, from);
  const int64_t *down = llvm::upper_bound(values, from);
  const int64_t *top = direction == Direction::Down ? up : values.end();
  const int64_t *bottom = direction == Direction::Up ? down : values.begin();
  while (up != top || down != bottom)
    if (works(down == bottom || (up != top && *up - from < from - down[-1])
                  ? *up++
                  : *--down))
      return point;
  return std::nullopt;
}

std::optional<Point> Solver::moveApart(Clauses wanted, const Point &point,
                                       unsigned a, unsigned b,
                                       Direction direction) {
  Point moved = point;
  for (int64_t total = 2; total <= 2 * kReach; ++total)
    for (int64_t first = 1; first < total; ++first) {
      moved[a] = point[a] + first * int(direction);
      moved[b] = point[b] + (total - first) * int(direction);
      if (moved[a] >= 1 && moved[b] >= 1 && holdsAll(wanted, moved))
        return moved;
    }
  return std::nullopt;
}

static double getDistance(const Point &a, const Point &b) {
  double total = 0;
  for (auto [x, y] : llvm::zip(a, b))
    if (x != y)
      total += std::abs(std::log(static_cast<double>(x) / double(y)));
  return total;
}

/// Mends one clause after another, and keeps those before it.
std::optional<Point> Solver::satisfy(Clauses wanted, Point start,
                                     Direction direction) {
  static constexpr size_t kMostPaired = 5;
  Point point = start;
  for (auto [index, clause] : llvm::enumerate(wanted)) {
    if (holds(*clause, point))
      continue;
    Clauses prefix = wanted.take_front(index + 1);
    std::optional<Point> best;
    auto consider = [&](std::optional<Point> moved) {
      if (moved &&
          (!best || getDistance(*moved, start) < getDistance(*best, start)))
        best = std::move(moved);
    };
    ArrayRef<unsigned> sizes = clause->sizes;
    for (unsigned size : sizes)
      consider(move(prefix, point, size, direction));
    bool isThorough = direction != Direction::Any;
    for (auto [i, a] : llvm::enumerate(sizes.take_back(kMostPaired)))
      for (unsigned b : sizes.take_back(kMostPaired).drop_front(i + 1)) {
        if (isThorough && point[a] != point[b])
          consider(moveApart(prefix, point, a, b, direction));
        if (!best || point[a] == point[b])
          consider(move(prefix, point, {a, b}, direction));
      }
    if (!best && sizes.size() > 2)
      consider(move(prefix, point, llvm::to_vector(llvm::reverse(sizes)),
                    direction));
    if (!best)
      return std::nullopt;
    point = std::move(*best);
  }
  return point;
}

Point Solver::getUsualPoint(int64_t others) const {
  return llvm::map_to_vector(
      shapes.getInputSizes(), [&](const InputSize &size) -> int64_t {
        auto [argument, axis] = size.axes.front();
        Value input = shapes.getFunction().getArgument(argument);
        return !axis && shapes.get(input).shape->size() > 1 ? 1 : others;
      });
}

SmallVector<Type> shape_check::getTypesAt(const ShapeAnalysis &shapes,
                                          const Point &point) {
  auto types = llvm::map_to_vector(
      shapes.getFunction().getArguments(),
      [&](Value argument) { return shapes.getRefinedType(argument); });
  for (auto [size, value] : llvm::zip(shapes.getInputSizes(), point))
    for (auto [argument, axis] : size.axes)
      if (auto type = cast<RankedTensorType>(types[argument]); value) {
        SmallVector<int64_t> sizes(type.getShape());
        sizes[axis] = value;
        types[argument] = type.clone(sizes);
      }
  return types;
}
