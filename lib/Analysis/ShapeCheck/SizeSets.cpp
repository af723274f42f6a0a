// Finds the pattern in a set of sizes.

#include "Requirements.h"
#include "Story.h"

#include <numeric>

using namespace mlir;
using namespace amp;
using namespace amp::shape_check;

static constexpr int64_t kLongestPeriod = 512;
static constexpr size_t kMostListed = 4;

/// The runs of neighbours among the values tried, as their first and last.
static SmallVector<std::pair<int64_t, int64_t>>
findRuns(ArrayRef<int64_t> tried, ArrayRef<int64_t> allowed) {
  SmallVector<std::pair<int64_t, int64_t>> runs;
  bool isInside = false;
  for (int64_t value : tried) {
    bool isAllowed = llvm::binary_search(allowed, value);
    if (isAllowed && !isInside)
      runs.emplace_back(value, value);
    else if (isAllowed)
      runs.back().second = value;
    isInside = isAllowed;
  }
  return runs;
}

static std::string describeRun(std::pair<int64_t, int64_t> run,
                               int64_t greatest) {
  auto [first, last] = run;
  if (last == greatest)
    return llvm::formatv("at least {0}", first);
  if (first == last)
    return std::to_string(first);
  return first == 1 ? llvm::formatv("at most {0}", last).str()
                    : llvm::formatv("from {0} to {1}", first, last).str();
}

/// Which remainders are allowed, for the shortest period that the values obey.
static std::vector<bool> findRemainders(ArrayRef<int64_t> values,
                                        ArrayRef<int64_t> allowed) {
  for (int64_t period = 1;
       period <= kLongestPeriod && period * 2 <= int64_t(values.size());
       ++period) {
    std::vector<bool> remainders(period), seen(period);
    if (llvm::all_of(values, [&](int64_t value) {
          bool isAllowed = llvm::binary_search(allowed, value);
          if (!seen[value % period])
            remainders[value % period] = isAllowed;
          seen[value % period] = true;
          return remainders[value % period] == isAllowed;
        }))
      return remainders;
  }
  return {};
}

/// `multiple` is "a multiple" or "multiples".
static std::string describeRemainders(const std::vector<bool> &remainders,
                                      StringRef multiple) {
  size_t period = remainders.size(), count = llvm::count(remainders, true);
  std::string base = llvm::formatv("{0} of {1}", multiple, period);
  size_t more = 0, less = 0;
  while (more + 1 < period && remainders[more + 1])
    ++more;
  while (less + 1 < period && remainders[period - less - 1])
    ++less;
  if (remainders[0] && count == 1 + more + less) {
    auto give = [](size_t most, StringRef side) {
      return !most ? ""
                   : llvm::formatv(", or {0}{1} {2}", most > 1 ? "up to " : "",
                                   most, side)
                         .str();
    };
    return base + give(less, "less") + give(more, "more");
  }
  auto all = llvm::to_vector(llvm::seq(int64_t(period)));
  SmallVector<int64_t> taken;
  llvm::copy_if(all, std::back_inserter(taken),
                [&](int64_t each) { return remainders[each]; });
  SmallVector<std::string> parts;
  for (auto [first, last] : findRuns(all, taken))
    parts.push_back(first == last
                        ? std::to_string(first)
                        : llvm::formatv("{0} to {1}", first, last).str());
  if (parts.size() > 2 * kMostListed)
    return {};
  return listAll(parts, "or") + " more than " + base;
}

/// The step between the values, if it is long and they go on for ever.
static int64_t findLongPeriod(ArrayRef<int64_t> tried,
                              ArrayRef<int64_t> allowed) {
  int64_t period = 0;
  for (int64_t value : allowed)
    period = std::gcd(period, value - allowed.front());
  auto fits = [&](int64_t value) {
    return value >= allowed.front() && (value - allowed.front()) % period == 0;
  };
  return allowed.size() > 2 && allowed.back() >= Solver::kLarge &&
                 period > kLongestPeriod &&
                 size_t(llvm::count_if(tried, fits)) == allowed.size()
             ? period
             : 0;
}

std::pair<std::string, std::string>
shape_check::describeSizeSet(ArrayRef<int64_t> tried,
                             ArrayRef<int64_t> allowed) {
  auto both = [](const std::string &text) { return std::pair(text, text); };
  if (int64_t period = findLongPeriod(tried, allowed)) {
    int64_t least = allowed.front();
    std::string start =
        least > period ? llvm::formatv("at least {0} and ", least).str() : "";
    if (least % period)
      start += std::to_string(least % period) + " more than ";
    return {llvm::formatv("{0}a multiple of {1}", start, period),
            llvm::formatv("{0}multiples of {1}", start, period)};
  }
  if (auto runs = findRuns(tried, allowed); runs.size() <= kMostListed)
    return both(listAll(
        llvm::map_to_vector(
            runs, [&](auto run) { return describeRun(run, tried.back()); }),
        "or"));

  // Small sizes may work only because they shrink to 1, which broadcasts.
  int64_t first = allowed.front(), last = allowed.back();
  bool isBounded = last < Solver::kLarge;
  int64_t from = std::min(first + kLongestPeriod, (first + last) / 2);
  ArrayRef<int64_t> upper(llvm::lower_bound(tried, from),
                          isBounded ? llvm::upper_bound(tried, last)
                                    : llvm::lower_bound(tried, Solver::kLarge));
  std::vector<bool> remainders = findRemainders(upper, allowed);
  auto fits = [&](int64_t value) {
    return remainders[value % remainders.size()];
  };
  if (!llvm::is_contained(remainders, true) ||
      (remainders.size() > 1 && describeRemainders(remainders, "").empty())) {
    ArrayRef<int64_t> usual(
        std::min(llvm::lower_bound(allowed, 224), allowed.end() - kMostListed),
        kMostListed);
    return both(llvm::formatv("among certain sizes, such as {0}",
                              llvm::make_range(usual.begin(), usual.end())));
  }
  int64_t least = *llvm::lower_bound(allowed, from);
  for (int64_t value = least; value >= 1; --value) {
    if (fits(value) != llvm::binary_search(allowed, value))
      break;
    least = fits(value) ? value : least;
  }
  SmallVector<std::string> bounds;
  if (llvm::any_of(llvm::seq<int64_t>(1, least), fits))
    bounds.push_back("at least " + std::to_string(least));
  if (isBounded)
    bounds.push_back("at most " + std::to_string(last));
  auto finish = [&](StringRef multiple) {
    SmallVector<std::string> parts = bounds;
    if (remainders.size() > 1)
      parts.push_back(describeRemainders(remainders, multiple));
    return listAll(parts) +
           (first < least ? ", though some smaller sizes work too" : "");
  };
  return {finish("a multiple"), finish("multiples")};
}
