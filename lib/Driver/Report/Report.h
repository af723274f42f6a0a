// The report as data, which scripts read and the HTML page holds.
#pragma once

#include "Wording.h"

#include <nlohmann/json.hpp>

namespace amp::report {

using Json = nlohmann::ordered_json;

/// What the report says of an op, a cast or any other node.
Json makeNodeJson(const Job &job, const Outcome &outcome, const Node &node);
Json makeProofJson(const std::optional<ShapeProof> &proof);
/// Every field but `ops` and `casts`, which are left empty.
Json makeOverview(const Job &job, ExitStatus status);

void writePage(const Job &job, ExitStatus status, llvm::raw_ostream &os);

} // namespace amp::report
