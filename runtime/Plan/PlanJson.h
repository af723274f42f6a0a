// A plan's JSON form, which is everything but its PTX and its constants' bytes.
#pragma once

#include "amp/Runtime/Plan.h"

namespace amp::rt {

std::string printPlanJson(const Plan &plan);

/// CRC-32s of what the JSON does not hold.
struct Checksums {
  int64_t kernels = 0, weights = 0;

  static Checksums of(const Plan &plan);
};

struct ParsedPlan {
  Plan plan;
  /// The buffers that are constants, and have yet to be given their bytes.
  std::vector<BufferId> constants;
  /// A plan need not have them.
  std::optional<Checksums> checksums;
  /// The fields are not those that were saved.
  bool isAltered = false;
};

/// Checks the version and the form. It does not verify the plan.
Expected<ParsedPlan> parsePlanJson(const std::string &text);

} // namespace amp::rt
