#include "amp/Analysis/Interval.h"

#include <cmath>
#include <gtest/gtest.h>

using namespace amp;

static constexpr double kInf = Interval::kInfinity;
static const std::vector<double> kPoints = {-kInf, -3, -2,  -1, -0.5, 0,
                                            0.5,   1,  2.5, 3,  kInf};

template <typename Check>
static void forEachPoint(Check check) {
  for (size_t lo = 0; lo < kPoints.size(); ++lo)
    for (size_t hi = lo; hi < kPoints.size(); ++hi)
      for (size_t at = lo; at <= hi; ++at)
        check(Interval{kPoints[lo], kPoints[hi]}, kPoints[at]);
}

static bool holds(Interval interval, double value) {
  return std::isnan(value) || (interval.lo <= value && value <= interval.hi);
}

TEST(Interval, HoldsEveryResult) {
  forEachPoint([](Interval a, double x) {
    ASSERT_TRUE(holds(abs(a), std::abs(x)));
    ASSERT_TRUE(x == 0 || holds(reciprocal(a), 1 / x));
    forEachPoint([&](Interval b, double y) {
      ASSERT_TRUE(holds(a + b, x + y));
      ASSERT_TRUE(holds(a - b, x - y));
      ASSERT_TRUE(holds(a * b, x * y));
      ASSERT_TRUE(holds(pow(a, b), std::pow(x, y))) << x << "^" << y;
    });
  });
}

TEST(Interval, IsTight) {
  EXPECT_EQ((Interval{-2, 3} * Interval{-1, 4}), (Interval{-8, 12}));
  EXPECT_EQ((Interval{0, 1} * Interval{0, kInf}), (Interval{0, kInf}));
  EXPECT_EQ(reciprocal({0, 4}), (Interval{0.25, kInf}));
  EXPECT_EQ(pow({-3, 2}, {2, 2}), (Interval{0, 9}));
  EXPECT_EQ(pow({4, 16}, {-0.5, -0.5}), (Interval{0.25, 0.5}));
}
