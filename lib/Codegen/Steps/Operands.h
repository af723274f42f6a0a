// The arrays of a library step, whatever its kind.
#pragma once

#include "amp/Runtime/Plan.h"

namespace amp::codegen {

/// Calls `visit` with each array that the step reads, and then with `out`.
template <typename LibraryStep, typename Visit>
void forEachView(LibraryStep &step, Visit visit) {
  if constexpr (std::is_same_v<LibraryStep, rt::AttentionStep>) {
    visit(step.query);
    visit(step.key);
    visit(step.value);
  } else if constexpr (std::is_same_v<LibraryStep, rt::ConvStep>) {
    visit(step.input);
    visit(step.filter);
  } else {
    visit(step.lhs);
    visit(step.rhs);
  }
  if (step.bias)
    visit(*step.bias);
  if constexpr (!std::is_same_v<LibraryStep, rt::AttentionStep>)
    if (step.residual)
      visit(*step.residual);
  visit(step.out);
}

} // namespace amp::codegen
