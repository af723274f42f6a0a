// The choice between low and wide that moves the fewest bytes.
#pragma once

#include "llvm/ADT/SmallVector.h"

#include <cstdint>
#include <vector>

namespace amp {

/// Nodes are numbered from kFirstFree. Costs are not negative.
struct CutProblem {
  /// The two nodes that stand for whatever is fixed.
  static constexpr unsigned kLow = 0, kWide = 1, kFirstFree = 2;

  /// What each node costs more when it is wide than when it is low.
  std::vector<int64_t> wideCosts = {0, 0};

  /// It is cast, once, if any consumer has the other type than its producer.
  struct Value {
    unsigned producer;
    llvm::SmallVector<unsigned, 2> consumers;
    int64_t castCost;
  };
  std::vector<Value> values;
};

/// For each node, whether it is low in the cheapest choice. Of several such
/// choices it is the one with the fewest low nodes. The costs' sum must be
/// below 2^61.
std::vector<bool> solveMinCut(const CutProblem &problem);

} // namespace amp
