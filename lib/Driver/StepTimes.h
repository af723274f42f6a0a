// What `amp-run --profile` prints.
#pragma once

#include "amp/Runtime/Plan.h"
#include "llvm/Support/raw_ostream.h"

#include <nlohmann/json_fwd.hpp>

namespace amp {

/// Both take the time of each step.
void printStepTimes(llvm::raw_ostream &os, const rt::Plan &plan,
                    std::span<const double> milliseconds);
nlohmann::ordered_json describeStepTimes(const rt::Plan &plan,
                                         std::span<const double> milliseconds);

} // namespace amp
