#include "StepTimes.h"

#include "amp/Driver/Driver.h"
#include "llvm/Support/FormatVariadic.h"

#include <nlohmann/json.hpp>

using namespace amp;

void amp::printStepTimes(llvm::raw_ostream &os, const rt::Plan &plan,
                         std::span<const double> milliseconds) {
  static constexpr size_t kLongestName = 100;
  auto printRow = [&](const std::string &number, llvm::StringRef kind,
                      double time, double bytes, double flops,
                      const std::string &name) {
    // Millions in a millisecond are billions in a second.
    auto perTime = [&](double count) { return time > 0 ? count / time : 0; };
    os << llvm::formatv("{0,5} {1,-9} {2,9:F3} {3,10:F3} {4,11:F3} {5,8:F1} "
                        "{6,8:F1}  {7}\n",
                        number, kind, time, bytes / 1e6, flops / 1e6,
                        perTime(bytes / 1e6), perTime(flops / 1e6), name);
  };
  os << " step kind             ms         MB       MFLOP     GB/s  GFLOP/s  "
        "nodes\n";
  double time = 0, bytes = 0, flops = 0;
  for (auto [index, step] : llvm::enumerate(plan.steps)) {
    std::string name = makePrintable(step.name.substr(0, kLongestName));
    printRow(std::to_string(index), rt::kStepKinds[step.work.index()],
             milliseconds[index], static_cast<double>(step.bytes),
             static_cast<double>(step.flops),
             step.name.size() > kLongestName ? name + "..." : name);
    time += milliseconds[index];
    bytes += static_cast<double>(step.bytes);
    flops += static_cast<double>(step.flops);
  }
  printRow("total", "", time, bytes, flops, "");
}

nlohmann::ordered_json
amp::describeStepTimes(const rt::Plan &plan,
                       std::span<const double> milliseconds) {
  auto steps = nlohmann::ordered_json::array();
  for (auto [index, step] : llvm::enumerate(plan.steps))
    steps.push_back({{"name", step.name},
                     {"kind", rt::kStepKinds[step.work.index()]},
                     {"ms", milliseconds[index]},
                     {"bytes", step.bytes},
                     {"flops", step.flops}});
  return steps;
}
