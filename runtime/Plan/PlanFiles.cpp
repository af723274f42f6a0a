#include "amp/Runtime/PlanFiles.h"

#include "Guard.h"
#include "Plan/FileIo.h"
#include "Plan/PlanJson.h"
#include "Plan/Safetensors.h"

namespace amp::rt {
namespace {

constexpr std::string_view kJsonFile = "plan.json";
constexpr std::string_view kPtxFile = "kernels.ptx";
constexpr std::string_view kWeightsFile = "weights.safetensors";

Status writeText(const std::filesystem::path &path, std::string_view text) {
  return writeFile(path, {&text, 1});
}

Expected<Plan> readPlan(const std::filesystem::path &folder) {
  std::filesystem::path jsonPath = folder / kJsonFile;
  Expected<std::string> json = readFile(jsonPath);
  AMP_TRY(json.status());
  Expected<ParsedPlan> parsed = parsePlanJson(*json);
  AMP_TRY(parsed.status().within("cannot read '" + jsonPath.string() + "'"));
  Plan &plan = parsed->plan;

  Expected<std::string> ptx = readFile(folder / kPtxFile);
  AMP_TRY(ptx.status());
  plan.ptx = std::move(*ptx);
  AMP_TRY(loadConstants(folder / kWeightsFile, parsed->constants, plan));
  AMP_TRY(verify(plan).within("cannot load '" + folder.string() + "'"));
  return std::move(plan);
}

} // namespace

Status savePlan(const Plan &plan, const std::filesystem::path &folder) {
  if (plan.target.kind != DeviceKind::Cuda)
    return Status::error("only a CUDA plan can be saved: a CPU plan's kernels "
                         "belong to the process that compiled them");
  AMP_TRY(verify(plan));
  return guard([&] {
    AMP_TRY(writeText(folder / kPtxFile, plan.ptx));
    AMP_TRY(saveConstants(plan, folder / kWeightsFile));
    // Last, so that an interrupted save does not look like a plan.
    return writeText(folder / kJsonFile, printPlanJson(plan));
  });
}

Expected<Plan> loadPlan(const std::filesystem::path &folder) {
  return guard([&] { return readPlan(folder); });
}

} // namespace amp::rt
