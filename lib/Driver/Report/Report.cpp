// The summary for people, and the report for scripts.

#include "Job.h"
#include "llvm/ADT/MapVector.h"

#include <nlohmann/json.hpp>

using namespace amp;
using Json = nlohmann::ordered_json;

static constexpr int kReportVersion = 1;

static std::string formatBytes(int64_t bytes) {
  auto size = static_cast<double>(bytes);
  for (const char *unit : {"B", "kB", "MB"}) {
    if (size < 1000)
      return llvm::formatv(*unit == 'B' ? "{0:F0} {1}" : "{0:F1} {1}", size,
                           unit);
    size /= 1000;
  }
  return llvm::formatv("{0:F1} GB", size);
}

/// A conversion that had little effect must say why.
static void explainWideContractions(const Job &job) {
  static constexpr size_t kMostReasons = 3;
  llvm::MapVector<llvm::StringRef, std::vector<const Outcome::Decision *>>
      byReason;
  for (const Outcome::Decision &decision : job.outcome.decisions)
    if (decision.isWideContraction)
      byReason[decision.reason].push_back(&decision);
  for (const auto &[reason, ops] :
       byReason.getArrayRef().take_front(kMostReasons)) {
    std::string others =
        ops.size() > 1
            ? " and " + std::to_string(ops.size() - 1) + " more stay "
            : " stays ";
    llvm::errs() << makePrintable(llvm::formatv("  note: {0} '{1}'{2}{3}: {4}",
                                                ops[0]->op, ops[0]->name,
                                                others, ops[0]->type, reason)
                                      .str())
                 << "\n";
  }
  if (job.options.report.empty() &&
      (byReason.size() > kMostReasons || !job.outcome.summary.lowOps))
    llvm::errs() << "  help: --report FILE.json gives each op's type and the "
                    "reason for it\n";
}

void amp::printSummary(const Job &job) {
  const Summary &after = job.outcome.summary;
  // Rounding down keeps 100% for when it is true.
  std::string share =
      after.flops > 0
          ? llvm::formatv("{0:F1}% of matmul and convolution FLOPs low",
                          std::floor(after.getLowShare() * 1000) / 10)
                .str()
          : "no matmul or convolution FLOPs";
  llvm::errs() << llvm::formatv(
      "{0}: {1} of {2} ops low, {3}, {4} cast{5}, weights {6} -> {7}\n",
      makePrintable(job.options.path), after.lowOps, after.ops, share,
      after.casts, after.casts == 1 ? "" : "s",
      formatBytes(job.before.weightBytes), formatBytes(after.weightBytes));
  if (!job.options.repairOnly)
    explainWideContractions(job);
}

void amp::writeReport(const Job &job, ExitStatus status,
                      llvm::raw_ostream &os) {
  Json diagnostics = Json::array(), ops = Json::array();
  for (const Message &message : job.diagnostics.getMessages())
    diagnostics.push_back({{"severity", message.severity},
                           {"node", message.node},
                           {"message", message.text},
                           {"notes", message.notes}});
  for (const Outcome::Decision &op : job.outcome.decisions)
    ops.push_back({{"name", op.name},
                   {"op", op.op},
                   {"list", op.list},
                   {"type", op.type},
                   {"reason", op.reason}});
  Json report = {{"version", kReportVersion},
                 {"status", status == ExitStatus::Done     ? "ok"
                            : status == ExitStatus::Missed ? "missed"
                                                           : "error"},
                 {"diagnostics", std::move(diagnostics)},
                 {"summary",
                  {{"ops", job.outcome.summary.ops},
                   {"low_ops", job.outcome.summary.lowOps},
                   {"casts", job.outcome.summary.casts},
                   {"low_flops_share", job.outcome.summary.getLowShare()},
                   {"weight_bytes_before", job.before.weightBytes},
                   {"weight_bytes_after", job.outcome.summary.weightBytes}}},
                 {"ops", std::move(ops)},
                 {"verify", nullptr}};
  os << report.dump(2, ' ', /*ensure_ascii=*/true,
                    Json::error_handler_t::replace)
     << "\n";
}
