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
