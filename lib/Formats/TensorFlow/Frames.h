// Finds the conditionals and loops that Switch, Merge, Enter and Exit spell.
#pragma once

#include "Body.h"

namespace amp::tf {

struct Construct;

/// A node, or else a construct.
struct Step {
  unsigned node = 0;
  std::unique_ptr<Construct> construct;
};
using Steps = std::vector<Step>;

struct Construct {
  Port predicate;
  /// What runs if the predicate is false, and if it is true. A loop's first
  /// steps compute its predicate instead.
  std::array<Steps, 2> arms;

  /// A conditional's result: a Merge, and which of its inputs the true arm
  /// gives.
  struct Join {
    unsigned merge, trueInput;
  };
  SmallVector<Join> joins;

  /// The nodes that carry one value round a loop.
  struct State {
    unsigned enter, merge, next;
    SmallVector<unsigned, 1> exits;
  };
  SmallVector<State, 0> states;
};

/// Nests the nodes, which are in Body::sort's order. Nothing if they are not
/// properly nested, as in the gradient of such a conditional, or if one of
/// `results` is inside a construct. A node that is fed reads nothing.
std::optional<Steps> nestSteps(const Body &body, ArrayRef<unsigned> order,
                               ArrayRef<Port> results,
                               llvm::function_ref<bool(unsigned)> isFed);

/// Whether it is a Merge that a loop's way back leads to.
bool startsIteration(const Body &body, unsigned node);

} // namespace amp::tf
