#include "amp/Analysis/MinCut.h"

#include <algorithm>
#include <gtest/gtest.h>
#include <random>

using namespace amp;

/// Bit n of `lows` says whether node n is low.
static int64_t getCost(const CutProblem &problem, unsigned lows) {
  auto isLow = [&](unsigned node) { return (lows >> node & 1U) != 0; };
  int64_t cost = 0;
  for (unsigned node = 0; node < problem.wideCosts.size(); ++node)
    cost += isLow(node) ? 0 : problem.wideCosts[node];
  for (const CutProblem::Value &value : problem.values)
    if (std::ranges::any_of(value.consumers, [&](unsigned consumer) {
          return isLow(consumer) != isLow(value.producer);
        }))
      cost += value.castCost;
  return cost;
}

TEST(MinCut, AgreesWithBruteForce) {
  int mixed = 0, tied = 0;
  for (unsigned seed = 0; seed < 3000; ++seed) {
    std::mt19937 random(seed);
    auto below = [&](unsigned limit) -> unsigned { return random() % limit; };
    // Small costs make ties common.
    unsigned nodes = CutProblem::kFirstFree + 1 + below(10);
    unsigned scale = seed % 2 ? 3 : 1000;
    CutProblem problem;
    while (problem.wideCosts.size() < nodes)
      problem.wideCosts.push_back(below(scale));
    problem.values.resize(below(2 * nodes));
    for (CutProblem::Value &value : problem.values) {
      value = {
          below(3) ? below(nodes) : CutProblem::kWide, {}, below(4 * scale)};
      for (unsigned count = below(5); count > 0; --count)
        value.consumers.push_back(below(nodes));
    }

    int64_t least = INT64_MAX;
    unsigned lowInEveryBest = 0, lowInAnyBest = 0;
    for (unsigned lows = 1; lows < 1U << nodes; lows += 4) {
      int64_t cost = getCost(problem, lows);
      if (cost < least)
        lowInEveryBest = lowInAnyBest = lows;
      least = std::min(least, cost);
      if (cost == least) {
        lowInEveryBest &= lows;
        lowInAnyBest |= lows;
      }
    }

    std::vector<bool> isLow = solveMinCut(problem);
    ASSERT_EQ(isLow.size(), nodes);
    unsigned found = 0;
    for (unsigned node = 0; node < nodes; ++node)
      found |= isLow[node] ? 1U << node : 0;
    ASSERT_EQ(getCost(problem, found), least) << "seed " << seed;
    ASSERT_EQ(found, lowInEveryBest) << "seed " << seed;
    mixed += found != 1 && found != (1U << nodes) - 3;
    tied += lowInEveryBest != lowInAnyBest;
  }
  EXPECT_GT(mixed, 1000);
  EXPECT_GT(tied, 300);
}

TEST(MinCut, SolvesALongChain) {
  constexpr unsigned kLength = 200000, kNarrowest = kLength / 2;
  CutProblem problem;
  problem.wideCosts.resize(kLength);
  for (unsigned node = CutProblem::kFirstFree; node < kLength; ++node)
    problem.values.push_back(
        {node,
         {node + 1 < kLength ? node + 1 : CutProblem::kWide},
         node == kNarrowest ? 1 : 2});
  problem.values.push_back({CutProblem::kLow, {CutProblem::kFirstFree}, 2});
  std::vector<bool> isLow = solveMinCut(problem);
  EXPECT_TRUE(isLow[kNarrowest]);
  EXPECT_FALSE(isLow[kNarrowest + 1]);
}
