#include "Support/Cases.h"

#include <cfloat>
#include <cmath>

namespace amp::rt::test {

constexpr Activation kRelu = Activation::Relu, kGelu = Activation::GeluTanh;

const std::map<std::string, MatmulSpec> &matmulCases() {
  // Unless a case says otherwise, m is 5, k is 24 and n is 16.
  static const std::map<std::string, MatmulSpec> kCases = {
      {"Plain", {}},
      {"OddSizes", {.m = 7, .k = 13, .n = 3}},
      {"OneElement", {.m = 1, .k = 1, .n = 1, .bias = true}},
      {"OneRow", {.m = 1, .lhsStrides = {0, 0, 1}, .bias = true}},
      {"OneColumn", {.n = 1, .rhsStrides = {0, 3, 7}, .outStrides = {0, 2, 9}}},
      {"OuterProduct", {.k = 1, .lhsStrides = {5, 1, 1}}},
      {"LongSum", {.m = 2, .k = 1000, .n = 8}},
      {"Threaded",
       {.m = 70,
        .k = 8,
        .n = 300,
        .outStrides = {0, 304, 1},
        .bias = true,
        .residual = true}},
      {"TransposedLhs", {.lhsStrides = {0, 1, 5}}},
      {"TransposedRhs", {.rhsStrides = {0, 1, 24}}},
      {"BothTransposedAndPadded",
       {.lhsStrides = {0, 1, 9},
        .rhsStrides = {0, 1, 31},
        .swapsConstants = true}},
      {"PaddedRows",
       {.lhsStrides = {0, 32, 1},
        .rhsStrides = {0, 19, 1},
        .outStrides = {0, 24, 1},
        .residualStrides = {0, 17, 1},
        .residual = true}},
      {"Misaligned", {.offset = 1, .bias = true, .residual = true}},
      {"Batch", {.batch = 3, .bias = true, .residual = true}},
      {"RepeatedLhs", {.batch = 3, .lhsStrides = {0, 24, 1}}},
      {"RepeatedRhs", {.batch = 3, .rhsStrides = {0, 16, 1}}},
      {"AllRepeated",
       {.batch = 3,
        .lhsStrides = {0, 24, 1},
        .rhsStrides = {0, 16, 1},
        .residualStrides = {0, 16, 1},
        .residual = true}},
      {"OverlappingBatch", {.batch = 3, .lhsStrides = {25, 24, 1}}},
      {"AttentionHeads",
       {.batch = 3,
        .lhsStrides = {24, 72, 1},
        .rhsStrides = {24, 1, 72},
        .outStrides = {16, 48, 1},
        .alpha = 0.125F,
        .swapsConstants = true}},
      {"Bias", {.bias = true}},
      {"Relu", {.activation = kRelu}},
      {"Gelu", {.activation = kGelu}},
      {"BiasGelu", {.bias = true, .activation = kGelu}},
      {"Everything",
       {.bias = true,
        .residual = true,
        .activation = kRelu,
        .alpha = 0.3F,
        .beta = -1.7F}},
      {"ConstantsSwapped",
       {.bias = true, .residual = true, .swapsConstants = true}},
      {"F32Out",
       {.bias = true, .residual = true, .activation = kGelu, .f32Out = true}},
  };
  return kCases;
}

const std::map<std::string, ConvSpec> &convCases() {
  // Unless a case says otherwise, 2x8x7x6 is convolved with 16x8x3x3.
  static const std::map<std::string, ConvSpec> kCases = {
      {"Plain", {}},
      {"Pointwise", {.filter = {16, 8, 1, 1}, .bias = true, .residual = true}},
      {"OnePixel",
       {.input = {1, 8, 1, 1}, .filter = {8, 8, 1, 1}, .bias = true}},
      {"OneChannel",
       {.input = {1, 1, 5, 5}, .filter = {1, 1, 2, 3}, .bias = true}},
      {"Stem",
       {.input = {1, 3, 12, 12},
        .filter = {8, 3, 7, 7},
        .strides = {2, 2},
        .padsBefore = {3, 3},
        .padsAfter = {3, 3},
        .bias = true,
        .activation = kRelu}},
      {"UnequalEverything",
       {.filter = {5, 8, 3, 2},
        .strides = {2, 1},
        .dilations = {1, 3},
        .padsBefore = {0, 2},
        .padsAfter = {1, 0}}},
      {"PadsBeyondTheFilter",
       {.filter = {8, 8, 1, 1},
        .padsBefore = {2, 1},
        .padsAfter = {2, 1},
        .bias = true}},
      {"Grouped", {.filter = {6, 4, 3, 3}, .bias = true}},
      {"Depthwise",
       {.filter = {8, 1, 3, 3},
        .padsBefore = {1, 1},
        .padsAfter = {1, 1},
        .bias = true,
        .activation = kRelu}},
      {"DepthwiseMultiplier", {.filter = {16, 1, 3, 3}, .residual = true}},
      {"Volume",
       {.input = {1, 8, 4, 5, 3},
        .filter = {8, 8, 2, 3, 1},
        .strides = {1, 2, 1},
        .bias = true}},
      {"GroupedVolume",
       {.input = {1, 4, 3, 3, 3}, .filter = {6, 2, 2, 2, 2}, .residual = true}},
      {"Misaligned", {.offset = 1, .bias = true, .residual = true}},
      {"BiasGelu", {.bias = true, .activation = kGelu}},
      {"Everything", {.bias = true, .residual = true, .activation = kRelu}},
      {"ConstantsSwapped",
       {.bias = true, .residual = true, .swapsConstants = true}},
  };
  return kCases;
}

/// Rows that are hidden in part and in whole, by each value that exporters use.
static float harshMask(int64_t row, int64_t key) {
  constexpr std::array<std::array<float, 2>, 10> kRows = {
      {{0, -INFINITY},
       {-INFINITY, -INFINITY},
       {-FLT_MAX, -FLT_MAX},
       {-FLT_MAX, 0.5F},
       {-FLT_MAX, -INFINITY},
       {-1e9F, -1e9F},
       {-FLT_MAX, -1e30F},
       {-1e9F, 0},
       {-1000, -1001},
       {-INFINITY, 3}}};
  return kRows[row % kRows.size()][key % 3 == 1];
}

const std::map<std::string, AttentionSpec> &fusableAttentionCases() {
  // Unless a case says otherwise, 2x3 heads have 5 queries and 7 keys, of size
  // 16, and values of size 8.
  static const std::map<std::string, AttentionSpec> kCases = {
      {"Plain", {}},
      {"OneHead", {.batch = 1, .heads = 1, .isMerged = true, .offset = 8}},
      {"OneQuery", {.queries = 1, .biasVaries = {true, false, false}}},
      {"Padding",
       {.width = 16, .isMerged = true, .biasVaries = {true, false, false}}},
      {"BiasByBatch", {.batch = 4, .biasVaries = {true, false, true}}},
      {"BiasByHead", {.biasVaries = {false, true, true}, .scale = -0.3F}},
      {"LowBias", {.biasVaries = {true, true, true}, .lowBias = true}},
      {"LargestHead",
       {.batch = 1, .heads = 2, .depth = 256, .width = 256, .scale = 0.0625F}},
      {"HarshMask",
       {.keys = 40,
        .isMerged = true,
        .biasVaries = {true, false, true},
        .mask = harshMask}},
      {"HarshLowMask",
       {.biasVaries = {true, false, true}, .lowBias = true, .mask = harshMask}},
      {"Causal",
       {.batch = 1,
        .heads = 1,
        .queries = 67,
        .keys = 67,
        .biasVaries = {false, false, true},
        .mask = [](int64_t row,
                   int64_t key) { return key > row ? -FLT_MAX : 0; }}},
  };
  return kCases;
}

const std::map<std::string, AttentionSpec> &otherAttentionCases() {
  static const std::map<std::string, AttentionSpec> kCases = {
      {"OddSizes", {.batch = 4, .depth = 5, .width = 3, .isMerged = true}},
      {"OneOfEverything",
       {.batch = 1,
        .heads = 1,
        .queries = 1,
        .keys = 1,
        .depth = 1,
        .width = 1,
        .biasVaries = {false, false, false}}},
      {"OneKey", {.keys = 1}},
      {"HugeHead", {.batch = 1, .depth = 264, .scale = 0.0625F}},
      {"SharedKeys", {.sharesKeys = true}},
      {"Misaligned",
       {.offset = 1, .biasVaries = {true, false, true}, .mask = harshMask}},
  };
  return kCases;
}

} // namespace amp::rt::test
