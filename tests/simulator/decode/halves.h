// The value of the low (0) or the high (1) half of a word.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace simulator {

inline float bf16_in(uint32_t word, int half) {
  return std::bit_cast<float>(word >> (16 * half) << 16);
}

inline float f16_in(uint32_t word, int half) {
  const uint32_t bits = word >> (16 * half);
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<float>(bits & 1023);
  const float special = fraction == 0 ? INFINITY : NAN;
  const float magnitude = exponent == 31 ? special
                                         : std::ldexp(fraction + (exponent > 0 ? 1024.0F : 0.0F),
                                                      std::max(exponent, 1) - 25);
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

}  // namespace simulator
