// The two 16-bit float types. They only store: arithmetic on them goes through float.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

namespace plait {

struct BFloat16 {
  uint16_t bits = 0;

  BFloat16() = default;
  /// Rounds to nearest, ties to even.
  explicit BFloat16(float value) {
    const auto wide = std::bit_cast<uint32_t>(value);
    const uint32_t rounded = wide + 0x7FFFU + ((wide >> 16U) & 1U);
    bits = static_cast<uint16_t>(std::isnan(value) ? (wide >> 16U) | 0x40U : rounded >> 16U);
  }
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16U); }
};

struct Float16 {
  uint16_t bits = 0;

  Float16() = default;
  /// Rounds to nearest, ties to even.
  explicit Float16(float value) {
    const auto wide = std::bit_cast<uint32_t>(value);
    const float magnitude = std::fabs(value);
    uint32_t result = 0;
    if (std::isnan(value)) {
      result = 0x7E00U;
    } else if (magnitude >= 65520.0F) {
      result = 0x7C00U;
    } else if (magnitude < 0x1p-14F) {
      // Floats near 0.5 are 2^-24 apart, as subnormal halves are, so the addition does the
      // rounding.
      result = std::bit_cast<uint32_t>(magnitude + 0.5F) - std::bit_cast<uint32_t>(0.5F);
    } else {
      const uint32_t rebased = std::bit_cast<uint32_t>(magnitude) - ((127U - 15U) << 23U);
      result = (rebased + 0xFFFU + ((rebased >> 13U) & 1U)) >> 13U;
    }
    bits = static_cast<uint16_t>(result | ((wide >> 16U) & 0x8000U));
  }

  explicit operator float() const {
    const uint32_t shifted = (bits & 0x7FFFU) << 13U;
    const float magnitude = (bits & 0x7C00U) == 0x7C00U
                                ? std::bit_cast<float>(shifted | 0x7F800000U)
                                : std::bit_cast<float>(shifted) * 0x1p112F;
    return (bits & 0x8000U) != 0 ? -magnitude : magnitude;
  }
};

template <class T>
inline constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

}  // namespace plait
