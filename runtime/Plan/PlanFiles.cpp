#include "amp/Runtime/PlanFiles.h"

#include "Guard.h"
#include "Plan/FileIo.h"
#include "Plan/PlanJson.h"
#include "Plan/Safetensors.h"
#include "amp/Runtime/StrayFiles.h"
#include "amp/Support/Limits.h"

#include <set>

namespace amp::rt {
namespace {

constexpr std::string_view kJsonFile = "plan.json";
constexpr std::string_view kPtxFile = "kernels.ptx";
constexpr std::string_view kWeightsFile = "weights.safetensors";

Status writeText(const std::filesystem::path &path, std::string_view text) {
  return writeFile(path, {&text, 1});
}

/// Neither JSON nor PTX starts as a stray file does.
Expected<std::string> readText(const std::filesystem::path &path) {
  Expected<std::string> text = readFile(path);
  AMP_TRY(text.status());
  if (std::string stray = explainStrayBytes(*text, ""); !stray.empty())
    return Status::error(stray).within("cannot read '" + path.string() + "'");
  return text;
}

Status checkPorts(const Plan &plan) {
  for (const auto *ports : {&plan.inputs, &plan.outputs})
    for (const Port &port : *ports)
      if (std::string excess = limits::findExcess(port.dims); !excess.empty())
        return Status::error("'" + port.name + "' " + excess);
  std::set<std::string_view> names;
  for (const Port &port : plan.inputs)
    if (!names.insert(port.name).second)
      return Status::error("two inputs are called '" + port.name + "'");
  return {};
}

Status checkContents(const Plan &plan, const Checksums &saved,
                     const std::filesystem::path &folder) {
  Checksums found = Checksums::of(plan);
  if (found.kernels == saved.kernels && found.weights == saved.weights)
    return {};
  auto file = found.kernels == saved.kernels ? kWeightsFile : kPtxFile;
  return Status::error("cannot read '" + (folder / file).string() +
                       "': it is damaged, or from another plan: its checksum "
                       "is not the one in plan.json");
}

Expected<Plan> readPlan(const std::filesystem::path &folder) {
  std::filesystem::path jsonPath = folder / kJsonFile;
  Expected<std::string> json = readText(jsonPath);
  AMP_TRY(json.status());
  Expected<ParsedPlan> parsed = parsePlanJson(*json);
  AMP_TRY(parsed.status().within("cannot read '" + jsonPath.string() + "'"));
  Plan &plan = parsed->plan;

  Expected<std::string> ptx = readText(folder / kPtxFile);
  AMP_TRY(ptx.status());
  plan.ptx = std::move(*ptx);
  AMP_TRY(loadConstants(folder / kWeightsFile, parsed->constants, plan));
  AMP_TRY(verify(plan).within("cannot load '" + folder.string() + "'"));
  AMP_TRY(checkPorts(plan).within("cannot load '" + folder.string() + "'"));
  // These come last, since any other cause says more.
  if (parsed->isAltered)
    return Status::error(
        "cannot read '" + jsonPath.string() +
        "': it is damaged: its fields do not give its checksum");
  if (parsed->checksums)
    AMP_TRY(checkContents(plan, *parsed->checksums, folder));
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
