// A reader with two planted bugs, one for each sanitizer. Every seeded run has
// to find both, or a clean run of the others would prove nothing.

#include "Support/Fuzz.h"

#include <cstdlib>
#include <memory>

using namespace amp;

bool fuzz::feed(const Parts &parts) {
  static constexpr int64_t kSize = 8;
  const auto &[name, bytes] = parts.front();
  int64_t number = std::strtoll(bytes.c_str(), nullptr, 10);
  if (name == "index" && number >= 0 && number <= kSize)
    return std::make_unique<char[]>(kSize)[number] == 0;
  return name == "size" && number * kSize > 0;
}

bool fuzz::mutate(Part &part, const std::string &donor, Random &random) {
  return mutateJson(part.bytes, donor, random);
}
