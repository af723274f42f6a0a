#include "amp/Analysis/NameMatching.h"

#include "llvm/ADT/StringSet.h"

#include <numeric>

using namespace mlir;
using namespace amp;

NamePattern::NamePattern(StringRef text) : text(text) {
  if (text.find_first_of("*?[\\") != StringRef::npos)
    glob = llvm::expectedToOptional(llvm::GlobPattern::create(text));
}

NamePattern::Match NamePattern::match(StringRef name) const {
  if (name == text)
    return Match::Exact;
  return glob && glob->match(name) ? Match::Glob : Match::None;
}

SmallVector<unsigned> amp::matchNames(StringRef pattern,
                                      ArrayRef<std::string> names) {
  NamePattern matcher(pattern);
  SmallVector<unsigned> exact, globbed;
  for (auto [index, name] : llvm::enumerate(names))
    if (auto match = matcher.match(name); match != NamePattern::Match::None)
      (match == NamePattern::Match::Exact ? exact : globbed).push_back(index);
  return exact.empty() ? globbed : exact;
}

/// The edits that make a glob match a name, whatever their case.
static unsigned countEdits(StringRef pattern, StringRef name) {
  std::vector<unsigned> row(name.size() + 1);
  std::iota(row.begin(), row.end(), 0U);
  for (char wanted : pattern) {
    unsigned diagonal = row[0];
    row[0] += wanted != '*';
    for (size_t i = 1; i < row.size(); ++i) {
      bool same =
          wanted == '?' || llvm::toLower(wanted) == llvm::toLower(name[i - 1]);
      unsigned edits =
          wanted == '*'
              ? std::min(row[i], row[i - 1])
              : std::min({row[i] + 1, row[i - 1] + 1, diagonal + !same});
      diagonal = std::exchange(row[i], edits);
    }
  }
  return row.back();
}

SmallVector<std::string> amp::findNearestNames(StringRef pattern,
                                               ArrayRef<std::string> names,
                                               size_t most) {
  // The distance is quadratic, and a model's names can be of any length.
  static constexpr size_t kLongest = 256;
  pattern = pattern.take_back(kLongest);
  std::string anywhere = ("*" + pattern + "*").str();
  std::vector<std::tuple<unsigned, size_t, size_t>> ranked;
  llvm::StringSet<> seen;
  for (auto [index, name] : llvm::enumerate(names)) {
    if (name.empty() || !seen.insert(name).second)
      continue;
    // People leave out a name's scopes, so a part of it counts nearly as well.
    StringRef tail = StringRef(name).take_back(kLongest);
    ranked.emplace_back(std::min(2 * countEdits(pattern, tail),
                                 2 * countEdits(anywhere, tail) + 3),
                        name.size(), index);
  }
  llvm::sort(ranked);
  SmallVector<std::string> nearest;
  for (auto [distance, length, index] : ArrayRef(ranked).take_front(most))
    // After a near miss, a name that shares little is noise.
    if (nearest.empty() || distance <= 2 * std::get<0>(ranked.front()) + 3)
      nearest.push_back(names[index]);
  return nearest;
}

void amp::suggestNearestNames(InFlightDiagnostic &diagnostic, StringRef pattern,
                              ArrayRef<std::string> names) {
  SmallVector<std::string> nearest = findNearestNames(pattern, names);
  if (nearest.empty())
    return;
  std::string last = nearest.pop_back_val();
  diagnostic.attachNote() << (nearest.empty()
                                  ? "help: the nearest name is '" + last + "'"
                                  : "help: the nearest names are '" +
                                        llvm::join(nearest, "', '") +
                                        "' and '" + last + "'");
}
