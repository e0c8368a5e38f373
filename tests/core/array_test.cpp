#include "core/half.h"
#include "support.h"

namespace plait::testing {
namespace {

TEST(Allocator, CountsLiveAndPeakBytes) {
  reset_peak();
  const int64_t before = stats().live_bytes;
  {
    const Array array = Array::empty(DType::Float64, {1000});
    EXPECT_EQ(stats().live_bytes, before + 8000);
  }
  EXPECT_EQ(stats().live_bytes, before);
  EXPECT_EQ(stats().peak_bytes, before + 8000);
}

TEST(Allocator, RefusesImpossibleSizesAndStaysUsable) {
  const int64_t before = stats().live_bytes;
  EXPECT_THROW(Array::empty(DType::Float32, {1 << 24, 1 << 24}), MemoryError);
  EXPECT_THROW(Array::empty(DType::Float32, {INT64_MAX, 2}), OverflowError);
  EXPECT_THROW(Array::empty(DType::Float32, {-1}), ValueError);
  EXPECT_EQ(stats().live_bytes, before);
  EXPECT_EQ(sum(ones({3})).item<int>(), 3);
}

TEST(Array, StringsOutliveTheArrayTheyCameFrom) {
  Tensor joined;
  {
    const Tensor words(Array::from_strings({2}, {"a word too long to be stored inline", ""}));
    joined = concatenate({flip(words), words});
  }
  EXPECT_EQ(*joined.array().data_as<const std::string*>()[1],
            "a word too long to be stored inline");
}

/// Every finite value must come back as itself, and a midpoint must go to the even neighbour.
template <class Half>
void check_rounding(int infinity) {
  const auto value_of = [](int bits) {
    Half half;
    half.bits = static_cast<uint16_t>(bits);
    return static_cast<float>(half);
  };
  for (int bits = 0; bits + 1 < infinity; ++bits) {
    const float middle = value_of(bits) + (value_of(bits + 1) - value_of(bits)) / 2;
    ASSERT_EQ(Half(-value_of(bits)).bits, bits | 0x8000);
    ASSERT_EQ(Half(middle).bits, bits + bits % 2);
    ASSERT_EQ(Half(std::nextafter(middle, INFINITY)).bits, bits + 1);
  }
  EXPECT_EQ(static_cast<float>(Half(1.5F)), 1.5F);
  EXPECT_EQ(static_cast<float>(Half(3.4e38F)), INFINITY);
  EXPECT_TRUE(std::isnan(static_cast<float>(Half(NAN))));
}

TEST(Half, Float16RoundsToNearestEven) { check_rounding<Float16>(0x7C00); }
TEST(Half, BFloat16RoundsToNearestEven) { check_rounding<BFloat16>(0x7F80); }

}  // namespace
}  // namespace plait::testing
