// Names for what a writer adds to a model.
#pragma once

#include <string>

namespace amp {

/// Takes `base`, or if that is taken, `base` with a number from `first` on.
template <typename Set>
std::string makeUnique(Set &taken, const std::string &base, int first = 2) {
  std::string name = base;
  for (int count = first; !taken.insert(name).second; ++count)
    name = base + "_" + std::to_string(count);
  return name;
}

} // namespace amp
