#include "amp/Runtime/Tensor.h"

#include <cmath>
#include <gtest/gtest.h>
#include <numeric>

namespace amp::rt {
namespace {

template <typename To, typename From>
std::vector<To> converted(DType from, const std::vector<From> &values,
                          DType to) {
  std::vector<To> result(values.size());
  convertElements(from, values.data(), to, result.data(), std::ssize(values));
  return result;
}

struct LowType {
  DType type;
  int fractionBits, bias;
  uint16_t infinity;

  /// IEEE 754's definition, with infinity read as the next power of two.
  double valueOf(int bits) const {
    int exponent = bits >> fractionBits,
        fraction = bits & ((1 << fractionBits) - 1);
    if (exponent == 0)
      return std::ldexp(fraction, 1 - bias - fractionBits);
    return std::ldexp(fraction + (1 << fractionBits),
                      exponent - bias - fractionBits);
  }
};

/// f32 takes the vector code and f64 the scalar code.
class LowTypeTest : public testing::TestWithParam<LowType> {
protected:
  template <typename Wide>
  void checkWidening(DType wide) {
    const LowType &low = GetParam();
    std::vector<uint16_t> patterns(1 << 16);
    std::iota(patterns.begin(), patterns.end(), 0);
    std::vector<Wide> values = converted<Wide>(low.type, patterns, wide);
    for (uint16_t bits : patterns) {
      int magnitude = bits & 0x7fff;
      ASSERT_EQ(std::signbit(values[bits]), bits >= 0x8000) << bits;
      if (magnitude > low.infinity)
        ASSERT_TRUE(std::isnan(values[bits])) << bits;
      else
        ASSERT_EQ(std::fabs(values[bits]),
                  magnitude == low.infinity ? INFINITY : low.valueOf(magnitude))
            << bits;
    }
  }

  /// Every value, every tie, and the nearest wide value on each side of a tie.
  template <typename Wide>
  void checkRounding(DType wide) {
    const LowType &low = GetParam();
    std::vector<Wide> values;
    std::vector<uint16_t> expected;
    auto add = [&](Wide value, int bits) {
      values.insert(values.end(), {value, -value});
      expected.push_back(bits);
      expected.push_back(bits | 0x8000);
    };
    for (int bits = 0; bits < low.infinity; ++bits) {
      auto tie =
          static_cast<Wide>((low.valueOf(bits) + low.valueOf(bits + 1)) / 2);
      add(static_cast<Wide>(low.valueOf(bits)), bits);
      add(std::nextafter(tie, Wide{0}), bits);
      add(tie, bits + bits % 2);
      add(std::nextafter(tie, Wide{INFINITY}), bits + 1);
    }
    // These also leave a tail that fills no vector.
    add(std::numeric_limits<Wide>::max(), low.infinity);
    add(INFINITY, low.infinity);
    add(std::numeric_limits<Wide>::denorm_min(), 0);
    std::vector<uint16_t> actual = converted<uint16_t>(wide, values, low.type);
    for (size_t i = 0; i < values.size(); ++i)
      ASSERT_EQ(actual[i], expected[i]) << values[i];
  }
};

TEST_P(LowTypeTest, WidensEveryPattern) {
  checkWidening<float>(DType::F32);
  checkWidening<double>(DType::F64);
}

TEST_P(LowTypeTest, RoundsOnceToNearestEven) {
  checkRounding<float>(DType::F32);
  checkRounding<double>(DType::F64);
}

TEST_P(LowTypeTest, KeepsNanWhateverItsPayload) {
  const LowType &low = GetParam();
  for (uint16_t bits : converted<uint16_t, uint32_t>(
           DType::F32, {0x7f800001, 0x7fffffff, 0xffc00000}, low.type))
    EXPECT_GT(bits & 0x7fff, low.infinity);
  EXPECT_GT(
      (converted<uint16_t, double>(DType::F64, {NAN}, low.type)[0] & 0x7fff),
      low.infinity);
}

INSTANTIATE_TEST_SUITE_P(, LowTypeTest,
                         testing::Values(LowType{DType::F16, 10, 15, 0x7c00},
                                         LowType{DType::BF16, 7, 127, 0x7f80}),
                         [](const auto &info) {
                           return std::string(toString(info.param.type));
                         });

TEST(Convert, FloatsTruncateAndSaturateToIntegers) {
  EXPECT_EQ((converted<int8_t, float>(DType::F32, {-1.9F, 2.9F, 300, -300, NAN},
                                      DType::I8)),
            (std::vector<int8_t>{-1, 2, 127, -128, 0}));
  EXPECT_EQ(
      (converted<int64_t, double>(DType::F64, {0x1p63, -INFINITY}, DType::I64)),
      (std::vector<int64_t>{INT64_MAX, INT64_MIN}));
}

TEST(Convert, EveryTypeHasItsWidthAndSign) {
  for (std::string_view name :
       {"i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64"}) {
    DType type = parseDType(name).value_or(DType::Bool);
    double range = std::ldexp(1, static_cast<int>(8 * byteWidth(type)));
    std::vector<std::byte> allOnes(byteWidth(type), std::byte{0xff});
    double value = 0;
    convertElements(type, allOnes.data(), DType::F64, &value, 1);
    EXPECT_EQ(value, name[0] == 'i' ? -1 : range - 1) << name;
  }
}

TEST(Convert, LargeIntegersKeepTheirDigits) {
  EXPECT_EQ((converted<uint64_t, int64_t>(DType::I64, {INT64_MAX - 1},
                                          DType::U64)[0]),
            INT64_MAX - 1);
}

TEST(Convert, BoolsAreZeroOrOne) {
  EXPECT_EQ((converted<uint8_t, float>(DType::F32, {0, -0.0F, 0.25F, NAN},
                                       DType::Bool)),
            (std::vector<uint8_t>{0, 0, 1, 1}));
  EXPECT_EQ((converted<uint8_t, int32_t>(DType::I32, {256}, DType::Bool)[0]),
            1);
}

TEST(Shapes, SizesAreCheckedForOverflow) {
  EXPECT_EQ(checkedByteSize(DType::F16, Dims{3, 5}), 30);
  EXPECT_EQ(checkedByteSize(DType::F64, Dims{}), 8);
  EXPECT_EQ(checkedByteSize(DType::F32, Dims{INT64_MAX, INT64_MAX, 0}), 0);
  EXPECT_EQ(checkedByteSize(DType::F32, Dims{INT64_MAX / 2}), std::nullopt);
  EXPECT_EQ(checkedByteSize(DType::F32, Dims{-1, -1}), std::nullopt);
}

TEST(Shapes, HaveNames) {
  EXPECT_EQ(toString(Dims{1, 3, 224}), "1x3x224");
  EXPECT_EQ(toString(Dims{}), "scalar");
  EXPECT_EQ(parseDType("bf16"), DType::BF16);
  EXPECT_EQ(parseDType("f8"), std::nullopt);
}

} // namespace
} // namespace amp::rt
