// The lines that every conversion prints. One that had little effect says why.

#include "Wording.h"
#include "amp/Dialect/Likeness.h"
#include "llvm/ADT/MapVector.h"

using namespace amp;
using namespace amp::report;

/// Below this share of the FLOPs or of the float ops, little went low.
static constexpr double kLittle = 0.5;
/// Ops with a smaller share of the FLOPs are not worth advice.
static constexpr double kNegligible = 0.05;
/// A smaller share of the wide ops is not why little went low.
static constexpr double kFewOps = 0.25;
static constexpr size_t kMostReasons = 3;

namespace {
/// Ops that stay wide for one kind of reason.
struct WideGroup {
  /// The first of those with the most FLOPs.
  const Node *example = nullptr;
  size_t count = 0;
  double flops = 0;
};

class NoteWriter {
public:
  explicit NoteWriter(const Job &job)
      : job(job), outcome(job.outcome), summary(outcome.summary),
        low(job.policy.dtype) {}

  std::vector<Note> run();

private:
  using Filter = llvm::function_ref<bool(const Node &)>;
  size_t count(Filter filter) const {
    return llvm::count_if(outcome.getOps(), filter);
  }
  size_t countFloatOps() const {
    return summary.lowOps +
           count([](const Node &node) { return node.isWide(); });
  }
  std::string listTypes(Filter filter) const;
  std::vector<WideGroup> groupWideOps(Filter filter) const;
  void addGroup(const WideGroup &group, bool advise);

  bool noteChanges();
  bool noteKindOfModel();
  void noteWideContractions();
  void noteOtherWideOps();
  void noteUnknownOps(bool littleIsLow);
  void noteGuards();
  void noteTarget();

  const Job &job;
  const Outcome &outcome;
  const Summary &summary;
  const std::string &low;
  std::vector<Note> notes;
};
} // namespace

/// An op that the user allows has no count of FLOPs, but matters as much.
static bool isHeavy(const Node &node) {
  return node.flops > 0 || (node.precision && node.list == "allow");
}

static bool isQuantized(const Node &node) {
  llvm::StringRef op = node.op;
  return op.contains("QLinear") || op.ends_with("Integer") ||
         op.contains_insensitive("quantize") || op.ends_with("NBits");
}

/// "Gelu (12) and Attention (6)", the most frequent first.
std::string NoteWriter::listTypes(Filter filter) const {
  llvm::MapVector<llvm::StringRef, size_t> counts;
  for (const Node &node : outcome.getOps())
    if (filter(node))
      ++counts[node.op];
  auto ranked = counts.takeVector();
  llvm::stable_sort(ranked, [](auto a, auto b) { return a.second > b.second; });
  return listSome(llvm::map_to_vector(ranked, [](auto entry) {
    return llvm::formatv("{0} ({1})", entry.first, entry.second).str();
  }));
}

/// The most FLOPs first, and then the most ops.
std::vector<WideGroup> NoteWriter::groupWideOps(Filter filter) const {
  using Key = std::pair<std::optional<Ground>, llvm::StringRef>;
  std::map<Key, size_t> indices;
  std::vector<WideGroup> groups;
  for (const Node &op : outcome.getOps()) {
    if (!op.isWide() || !filter(op))
      continue;
    // A backward contraction is wide for its forward one's reason.
    bool follows = op.ground == Ground::FedFromWide && op.cause &&
                   isHeavy(op) && isHeavy(outcome.nodes[*op.cause]);
    const Node &node = follows ? outcome.nodes[*op.cause] : op;
    // Most reasons name a neighbour or a value, and so would never repeat.
    bool repeats = !node.ground || node.ground == Ground::UserList ||
                   node.ground == Ground::Unlisted;
    Key key(node.ground, repeats ? llvm::StringRef(node.reason) : node.hazard);
    auto [entry, isNew] = indices.try_emplace(key, groups.size());
    if (isNew)
      groups.push_back({&node});
    WideGroup &group = groups[entry->second];
    if (node.flops > group.example->flops)
      group.example = &node;
    group.count += 1;
    group.flops += op.flops;
  }
  llvm::stable_sort(groups, [](const WideGroup &a, const WideGroup &b) {
    return std::pair(a.flops, a.count) > std::pair(b.flops, b.count);
  });
  return groups;
}

void NoteWriter::addGroup(const WideGroup &group, bool advise) {
  const Node &node = *group.example;
  std::string text = llvm::formatv(
      "{0} {1} {2}: {3}", describe(node),
      group.count > 1 ? "and " + std::to_string(group.count - 1) + " more stay"
                      : "stays",
      node.type, node.reason);
  if (double share = group.flops / summary.flops; group.flops > 0)
    text += share < 0.001
                ? " (under 0.1% of the FLOPs)"
                : llvm::formatv(" ({0:P1} of the FLOPs)", share).str();
  notes.push_back({text, advise ? findRemedy(job, node) : ""});
}

/// Compares with the model as it arrived. True if that explains everything.
bool NoteWriter::noteChanges() {
  size_t widened = count([&](const Node &node) {
    return node.isWide() && job.before.lowOps.contains(node.source);
  });
  bool same = job.after.types == job.before.types;
  if (job.options.repairOnly) {
    if (same)
      notes.push_back({"no op changed its type, and no cast was needed",
                       "without --repair-only, the model is converted too"});
    return false;
  }
  if (same && summary.lowOps) {
    notes.push_back({"no type changed: the model is already converted"});
    return true;
  }
  if (widened)
    notes.push_back({countOf(widened, "op") + " that arrived low " +
                     (widened == 1 ? "is" : "are") + " now f32"});
  return false;
}

/// True if the model has nothing that mixed precision could work on.
bool NoteWriter::noteKindOfModel() {
  size_t floats = countFloatOps();
  if (count(isQuantized) && summary.flops == 0 && !count(isHeavy)) {
    notes.push_back({"the model is quantized, with " + listTypes(isQuantized) +
                         ", and integer arithmetic stays as it is",
                     "convert the f32 model that it was made from"});
  } else if (!floats &&
             !count([](const Node &node) { return node.isUndescribed; })) {
    notes.push_back({"no op works on floats, so there is nothing to convert"});
  } else if (count([](const Node &node) { return node.precision == kF64; }) >
             floats / 2) {
    notes.push_back({"the model computes in f64, which is never narrowed",
                     "export it in f32"});
  } else if (!count(isHeavy)) {
    notes.push_back(
        {"only a matmul, a convolution or another op on the allow list starts "
         "a low region, and the model has none that amp-opt knows",
         count([](const Node &node) { return node.isUndescribed; })
             ? ""
             : "--allow NAME puts an op type or a node on that list"});
  } else {
    return false;
  }
  return true;
}

void NoteWriter::noteWideContractions() {
  std::vector<WideGroup> groups = groupWideOps(isHeavy);
  for (const WideGroup &group : llvm::ArrayRef(groups).take_front(kMostReasons))
    addGroup(group, group.flops >= kNegligible * summary.flops);
  if (groups.size() > kMostReasons)
    notes.push_back({"other matmuls or convolutions stay wide, for " +
                         countOf(groups.size() - kMostReasons, "more reason"),
                     "--report FILE.html gives each op's reason"});
}

/// The commonest reason, leaving out those that have a note of their own.
void NoteWriter::noteOtherWideOps() {
  std::vector<WideGroup> groups = groupWideOps([](const Node &node) {
    return !isHeavy(node) && node.ground && node.ground != Ground::Unlisted &&
           node.ground != Ground::Guard && node.ground != Ground::Casts;
  });
  if (groups.empty())
    return;
  // The FLOPs are low, so there is little to gain by overruling the lists.
  std::optional<Ground> ground = groups.front().example->ground;
  addGroup(groups.front(), ground != Ground::List && ground != Ground::NotFed);
}

void NoteWriter::noteUnknownOps(bool littleIsLow) {
  // These may hide FLOPs, so they matter however high the share is.
  auto isUndescribed = [](const Node &node) {
    return node.isUndescribed && !node.isLow();
  };
  if (count(isUndescribed))
    notes.push_back(
        {"unknown ops keep their types, and their FLOPs are not counted: " +
             listTypes(isUndescribed),
         littleIsLow ? "export the model with standard ops in their place"
                     : ""});
  auto isUnlisted = [](const Node &node) {
    return node.ground == Ground::Unlisted && node.precision == kF32 &&
           !node.isUndescribed;
  };
  size_t wide = count([](const Node &node) { return node.isWide(); });
  if (littleIsLow && count(isUnlisted) > kFewOps * wide)
    notes.push_back(
        {"ops on no list keep their types: " + listTypes(isUnlisted),
         "--infer TYPE lets such an op go low after an allow op"});
}

void NoteWriter::noteGuards() {
  llvm::MapVector<llvm::StringRef, size_t> counts;
  size_t total = 0;
  for (const Node &node : outcome.getOps())
    if (node.ground == Ground::Guard && node.isWide()) {
      ++counts[node.hazard];
      ++total;
    }
  auto parts = llvm::map_to_vector(counts, [&](auto entry) {
    auto sign = llvm::StringSwitch<llvm::StringRef>(entry.first)
                    .Case("magnitude", "values out of range")
                    .Case("epsilon", "vanishing epsilons")
                    .Case("square", "squares")
                    .Case("sum", "long sums")
                    .Case("integer", "floats used as integers")
                    .Case("angle", "angles")
                    .Case("update", "updates of variables")
                    .Default(entry.first);
    return (counts.size() > 1 ? std::to_string(entry.second) + " for "
                              : "for ") +
           sign.str();
  });
  if (total)
    notes.push_back({"guards keep " + countOf(total, "op") + " in f32, " +
                     listSome(parts, parts.size())});
}

void NoteWriter::noteTarget() {
  // With nothing low, the wide matmuls have said so.
  if (lacksLowType(job) && summary.lowOps)
    notes.push_back(
        {llvm::formatv("sm_{0} has no bf16 arithmetic", job.policy.sm),
         kTargetRemedy.str()});
  const std::optional<Estimate> &estimate = job.paintLog.estimate;
  if (!estimate)
    return;
  std::string text = llvm::formatv(
      "roofline estimate for {0} (sm_{1}), not a measurement: {2} in f32, {3} "
      "converted",
      estimate->gpu, estimate->sm, formatSeconds(estimate->wideSeconds),
      formatSeconds(estimate->mixedSeconds));
  if (estimate->islandsPutBack)
    text +=
        "; " + countOf(estimate->islandsPutBack, "island") + " put back in f32";
  notes.push_back({text});
}

std::vector<Note> NoteWriter::run() {
  if (job.options.repairOnly) {
    noteChanges();
    return notes;
  }
  // Named passes need not be meant to convert.
  if (!outcome.isPainted) {
    noteWideContractions();
    return notes;
  }

  bool converted = noteChanges();
  size_t floats = countFloatOps();
  bool fewOps = summary.lowOps < kLittle * floats || !summary.lowOps;
  bool fewFlops = summary.flops > 0 && summary.getLowShare() < kLittle;
  bool unsuited = fewOps && noteKindOfModel();
  if (!unsuited) {
    noteWideContractions();
    if (fewOps && !fewFlops && summary.lowOps && !converted)
      noteOtherWideOps();
  }
  noteUnknownOps(unsuited ? summary.flops == 0 && !count(isQuantized)
                          : fewOps || fewFlops);
  noteGuards();
  noteTarget();
  if (low == "f16" && summary.lowOps && !converted &&
      job.options.calibrate.empty() && job.options.verify.empty() &&
      (job.source || !findOutsideOp(job.module.get())))
    notes.push_back({"only samples can show activations too large for f16; "
                     "see --calibrate and --verify"});
  return notes;
}

std::vector<Note> report::makeNotes(const Job &job) {
  return NoteWriter(job).run();
}

std::string report::makeHeadline(const Job &job) {
  const Summary &after = job.outcome.summary;
  // Rounding down keeps 100% for when it is true.
  std::string share =
      after.flops > 0
          ? llvm::formatv("{0:F1}% of matmul and convolution FLOPs low",
                          std::floor(after.getLowShare() * 1000) / 10)
                .str()
          : "no matmul or convolution FLOPs";
  return llvm::formatv(
      "{0} of {1} ops low, {2}, {3}, weights {4} -> {5}", after.lowOps,
      after.ops, share, countOf(after.casts, "cast"),
      formatBytes(job.before.weightBytes), formatBytes(after.weightBytes));
}

void amp::printSummary(const Job &job) {
  job.say() << makePrintable(job.options.path) << ": " << makeHeadline(job)
            << "\n";
  for (const Note &note : makeNotes(job)) {
    job.say() << "  note: " << makePrintable(note.text) << "\n";
    if (!note.help.empty())
      job.say() << "  help: " << makePrintable(note.help) << "\n";
  }
}
