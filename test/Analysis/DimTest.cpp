#include "amp/Analysis/Dim.h"

#include <gtest/gtest.h>

using namespace amp;

TEST(Dim, PolynomialsHaveOneForm) {
  Symbols symbols;
  Dim a = symbols.get("a"), b = symbols.get("b");
  EXPECT_TRUE(((a + b) * (a - b)).equals(a * a - b * b));
  EXPECT_EQ(symbols.format(b * a * 3 + 1), "3*a*b+1");
}

TEST(Dim, OnlyAConstantGapProvesADifference) {
  Symbols symbols;
  Dim a = symbols.get("a");
  EXPECT_TRUE(a.differs(a + 1));
  EXPECT_FALSE(a.differs(symbols.get("b")));
  EXPECT_FALSE(a.differs(Dim()));
  EXPECT_FALSE(Dim().equals(Dim()));
}

TEST(Dim, OverflowIsUnknown) {
  EXPECT_FALSE((Dim(INT64_MAX) + 1).isKnown());
  EXPECT_FALSE((Dim(INT64_MAX) * 2).isKnown());
  EXPECT_FALSE(Dim(INT64_MIN).divideExactly(-1).isKnown());
  EXPECT_FALSE(Dim(1).divideExactly(0).isKnown());
}

TEST(Dim, FloorDivisionAgreesWithIntegers) {
  for (int size = 0; size < 20; ++size)
    for (int offset = 0; offset < 8; ++offset)
      for (int stride = 1; stride < 5; ++stride) {
        Symbols symbols;
        Dim quotient =
            symbols.floorDiv(symbols.get("h", size) * 3 + offset, stride);
        EXPECT_EQ(static_cast<int>(symbols.estimate(quotient)),
                  (size * 3 + offset) / stride);
      }
}

TEST(Dim, EqualQuotientsShareASymbol) {
  Symbols symbols;
  Dim h = symbols.get("h");
  EXPECT_TRUE(
      symbols.floorDiv(h + 1, 2).equals(symbols.floorDiv(h - 1, 2) + 1));
  EXPECT_FALSE(symbols.floorDiv(h + 1, 2).equals(symbols.floorDiv(h, 2)));
}

TEST(Dim, RepeatedHalvingIsOneDivision) {
  Symbols symbols;
  Dim h = symbols.get("h");
  auto halveUp = [&](const Dim &size) { return symbols.floorDiv(size + 1, 2); };
  EXPECT_TRUE(halveUp(halveUp(halveUp(h))).equals(symbols.floorDiv(h + 7, 8)));
  EXPECT_TRUE(symbols.floorDiv(h * 2 + 1, 4).equals(symbols.floorDiv(h, 2)));
}

TEST(Dim, NestedDivisionsEvaluateAsIntegersDo) {
  auto divide = [](int64_t a, int64_t b) {
    return llvm::divideFloorSigned(a, b);
  };
  for (int64_t inner = 1; inner < 6; ++inner)
    for (int64_t outer = 1; outer < 7; ++outer)
      for (int64_t offset = -7; offset < 8; ++offset)
        for (int64_t factor : {-2, 1, 2, 3}) {
          Symbols symbols;
          Dim size = symbols.floorDiv(
              symbols.floorDiv(symbols.get("h") + offset, inner) * factor -
                  offset,
              outer);
          Valuation valuation(symbols);
          for (int64_t h = 0; h < 40; ++h) {
            valuation.assign(0, h);
            ASSERT_EQ(
                valuation.evaluate(size),
                divide(divide(h + offset, inner) * factor - offset, outer));
          }
        }
}

TEST(Dim, BroadcastingWithAMemberChangesNothing) {
  Symbols symbols;
  Dim a = symbols.get("a"), b = symbols.get("b");
  Dim both = symbols.broadcast(a, b);
  EXPECT_TRUE(symbols.broadcast(b, both).equals(both));
  Valuation valuation(symbols);
  valuation.assign(0, 1);
  EXPECT_EQ(valuation.evaluate(both), std::nullopt);
  valuation.assign(1, 0);
  EXPECT_EQ(valuation.evaluate(both), 0);
}

TEST(Dim, AComputedSizeMayBeNegative) {
  Symbols symbols;
  Dim h = symbols.get("h");
  EXPECT_TRUE(symbols.select(h, h, 3).isNonNegative());
  EXPECT_FALSE(symbols.select(h, h, -1).isNonNegative());
}
