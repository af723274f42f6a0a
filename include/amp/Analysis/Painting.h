// Chooses a type for every slot, with a reason, and changes nothing.
#pragma once

#include "amp/Analysis/Policy.h"
#include "amp/Analysis/TypeGraph.h"

namespace amp {

struct Choice {
  mlir::Type type;
  List list = List::None;
  std::string reason;
};

/// One choice for each slot of a well-typed function. The choices do not depend
/// on where casts stand, so painting a converted function repeats them. Fails
/// after reporting a pin that cannot be honoured.
mlir::FailureOr<std::vector<Choice>> paint(const TypeGraph &graph,
                                           const Policy &policy);

} // namespace amp
