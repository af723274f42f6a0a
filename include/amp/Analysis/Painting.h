// Chooses a type for every slot, with a reason, and changes nothing.
#pragma once

#include "amp/Analysis/PaintLog.h"
#include "amp/Analysis/Policy.h"
#include "amp/Analysis/TypeGraph.h"

namespace amp {

class ShapeAnalysis;

struct Choice {
  mlir::Type type;
  List list = List::None;
  std::string reason;
  /// These are as in PaintLog::Entry, but causes may form a cycle.
  Ground ground = Ground::Unlisted;
  mlir::Operation *cause = nullptr;
  llvm::StringRef hazard;
  Interval bounds;
};

struct PaintOptions {
  /// No guards, and no cost model.
  bool listsOnly = false;
  /// If set, its `sm` is the target, and painting adds to its figures.
  Estimate *estimate = nullptr;
  /// The function's shapes, if they are at hand.
  const ShapeAnalysis *shapes = nullptr;
};

/// One choice for each slot of a well-typed function. The choices do not depend
/// on where casts stand, so painting a converted function repeats them. Fails
/// after reporting a pin that cannot be honoured.
mlir::FailureOr<std::vector<Choice>> paint(const TypeGraph &graph,
                                           const Policy &policy);
mlir::FailureOr<std::vector<Choice>> paint(const TypeGraph &graph,
                                           const Policy &policy,
                                           const PaintOptions &options);

} // namespace amp
