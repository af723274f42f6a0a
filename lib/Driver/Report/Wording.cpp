#include "Wording.h"

#include "llvm/Support/Format.h"

using namespace amp;

std::string report::formatBytes(double bytes) {
  for (const char *unit : {"B", "kB", "MB"}) {
    if (bytes < 1000)
      return llvm::formatv(*unit == 'B' ? "{0:F0} {1}" : "{0:F1} {1}", bytes,
                           unit);
    bytes /= 1000;
  }
  return llvm::formatv("{0:F1} GB", bytes);
}

std::string report::formatSeconds(double seconds) {
  auto [scale, unit] = seconds < 1e-3 ? std::pair(1e6, "us")
                       : seconds < 1  ? std::pair(1e3, "ms")
                                      : std::pair(1.0, "s");
  return llvm::formatv("{0} {1}", llvm::format("%.3g", seconds * scale), unit);
}

std::string report::formatRange(Interval range) {
  // Adding zero takes the sign off a zero.
  return llvm::formatv(
      "{0}", llvm::format("[%.4g, %.4g]", range.lo + 0.0, range.hi + 0.0));
}

std::string report::countOf(size_t count, llvm::StringRef noun) {
  return llvm::formatv("{0} {1}{2}", count, noun, count == 1 ? "" : "s");
}

std::string report::listSome(llvm::ArrayRef<std::string> items, size_t most) {
  if (items.size() < 2)
    return llvm::join(items, "");
  if (items.size() <= most)
    return llvm::join(items.drop_back(), ", ") + " and " + items.back();
  return llvm::formatv("{0} and {1} more",
                       llvm::join(items.take_front(most), ", "),
                       items.size() - most);
}

std::string report::describe(const Node &node) {
  std::string noun =
      node.kind == Kind::Op ? node.op : llvm::StringRef(node.op).lower();
  return node.name.empty() ? noun : noun + " '" + node.name + "'";
}

std::optional<Interval> report::getMeasuredRange(const Job &job,
                                                 const Node &node) {
  auto found = job.findings.ranges.find(node.source);
  if (node.kind != Kind::Op || found == job.findings.ranges.end() ||
      found->second.lo > found->second.hi)
    return std::nullopt;
  return found->second;
}
