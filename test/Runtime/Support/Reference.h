// Judges a run by plain loops in long double.
#pragma once

#include "Support/PlanBuilder.h"
#include "amp/Runtime/Backend.h"

#include <gtest/gtest.h>

namespace amp::rt::test {

/// Runs the builder's plan on new inputs, and checks each step's result against
/// the operands that it had. The bound is the worst case of summing in f32 (or
/// f64) and rounding once. `roundsSums` allows a rounding before the epilogue.
testing::AssertionResult runsCorrectly(Executable &executable,
                                       PlanBuilder &builder,
                                       bool roundsSums = false);

} // namespace amp::rt::test
