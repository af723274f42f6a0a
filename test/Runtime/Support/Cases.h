// The matmuls and convolutions that every back end, and the real cuDNN, is
// given.
#pragma once

#include "Support/PlanBuilder.h"

namespace amp::rt::test {

const std::map<std::string, MatmulSpec> &matmulCases();
const std::map<std::string, ConvSpec> &convCases();

} // namespace amp::rt::test
