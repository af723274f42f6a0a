// The phrases that the summary, --explain and the reports share.
#pragma once

#include "Job.h"

namespace amp::report {

using Node = Outcome::Node;
using Kind = Outcome::Kind;

/// "11.8 kB".
std::string formatBytes(double bytes);
/// "1.25 ms".
std::string formatSeconds(double seconds);
/// "[0, 1]".
std::string formatRange(Interval range);
/// "1 op" or "2 ops".
std::string countOf(size_t count, llvm::StringRef noun);
/// "a, b, c and 4 more".
std::string listSome(llvm::ArrayRef<std::string> items, size_t most = 3);
/// "MatMul 'encode'".
std::string describe(const Node &node);

/// What the node gave when the f32 model ran on samples, if it did.
std::optional<Interval> getMeasuredRange(const Job &job, const Node &node);

/// Whether bf16 is asked of a target that has none, and what to do then.
inline bool lacksLowType(const Job &job) {
  return job.policy.dtype == "bf16" && job.policy.sm && job.policy.sm < 80;
}
inline constexpr llvm::StringLiteral kTargetRemedy =
    "use --dtype f16, or a --target of sm_80 or later";

/// What would change an op's type, or nothing for an op that has no float type.
std::string findRemedy(const Job &job, const Node &node);

/// The summary's first line, after the model's path.
std::string makeHeadline(const Job &job);

/// A line of the summary after the first, and what to do about it, if anything.
struct Note {
  std::string text, help;
};
std::vector<Note> makeNotes(const Job &job);

} // namespace amp::report
