// The parts are a plan's JSON, its PTX, and its weights' header and data.

#include "Support/Fuzz.h"
#include "amp/Runtime/PlanFiles.h"

#include <map>

using namespace amp;

bool fuzz::feed(const Parts &parts) {
  std::map<std::string, std::string> files;
  for (const auto &[name, bytes] : parts)
    files[name] = bytes;
  std::string weights;
  if (files.contains("weights.json")) {
    uint64_t length = files["weights.json"].size();
    weights.assign(reinterpret_cast<char *>(&length), sizeof(length));
  }
  save("weights.safetensors",
       weights + files["weights.json"] + files["weights.data"]);
  save("kernels.ptx", files["kernels.ptx"]);
  rt::Expected<rt::Plan> plan =
      rt::loadPlan(save("plan.json", files["plan.json"]).parent_path());
  if (!plan.ok())
    return false;
  // Saving reads every constant to its end.
  std::filesystem::path copy = save("copy/plan.json", "").parent_path();
  require(rt::savePlan(*plan, copy).ok() && rt::loadPlan(copy).ok(),
          "a plan that was loaded cannot be saved and loaded again");
  return true;
}

bool fuzz::mutate(Part &part, const std::string &donor, Random &random) {
  return mutateJson(part.bytes, donor, random);
}
