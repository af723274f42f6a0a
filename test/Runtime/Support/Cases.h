// The steps that every back end, and the real cuDNN, is given.
#pragma once

#include "Support/PlanBuilder.h"

namespace amp::rt::test {

const std::map<std::string, MatmulSpec> &matmulCases();
const std::map<std::string, ConvSpec> &convCases();
/// cuDNN takes these in a low type, and none of the others.
const std::map<std::string, AttentionSpec> &fusableAttentionCases();
const std::map<std::string, AttentionSpec> &otherAttentionCases();

} // namespace amp::rt::test
