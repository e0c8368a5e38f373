// What each opcode and conversion does to one element. The CPU's vector loops are tested against
// these, and the GPU's kernels include them, so they use only what backends/cuda/device/std.cuh
// has.
#pragma once

#include <array>
#include <cmath>
#include <limits>
#include <type_traits>

#include "core/half.h"
#include "core/opcode_list.h"

namespace plait {

double inverse_erf(double y);

/// Throws the error for operands that `is_refused`.
[[noreturn]] void refuse(Opcode opcode, int64_t a, int64_t b);

constexpr std::array<uint32_t, 3> threefry_keys(uint64_t key) {
  const auto low = static_cast<uint32_t>(key);
  const auto high = static_cast<uint32_t>(key >> 32U);
  return {low, high, low ^ high ^ 0x1BD11BDAU};
}

/// The first word of Threefry-2x32 with 20 rounds (Salmon et al., 2011).
[[gnu::always_inline]] inline uint32_t threefry(uint64_t key, uint64_t counter) {
  constexpr uint32_t kRotations[8] = {13, 15, 26, 6, 17, 29, 16, 24};
  const auto keys = threefry_keys(key);
  uint32_t x = static_cast<uint32_t>(counter) + keys[0];
  uint32_t y = static_cast<uint32_t>(counter >> 32U) + keys[1];
#pragma GCC unroll 20
  for (uint32_t round = 0; round < 20; ++round) {
    x += y;
    y = ((y << kRotations[round % 8]) | (y >> (32 - kRotations[round % 8]))) ^ x;
    if (round % 4 == 3) {
      const uint32_t injection = round / 4 + 1;
      x += keys[injection % 3];
      y += keys[(injection + 1) % 3] + injection;
    }
  }
  return x;
}

/// Integers wrap on overflow, which C++ defines only for unsigned types at least as wide as int.
template <class T>
using Wrapping = std::conditional_t<std::is_floating_point_v<T>, T,
                                    std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>>;

template <class T>
constexpr Wrapping<T> wrapping(T value) {
  return static_cast<Wrapping<T>>(value);
}

template <class T>
constexpr bool is_negative(T value) {
  if constexpr (std::is_signed_v<T>) return value < 0;
  return false;
}

template <class T>
constexpr bool is_nan(T value) {
  if constexpr (std::is_floating_point_v<T>) return std::isnan(value);
  return false;
}

/// Python's `%`. An integer divided by zero gives 0, as in NumPy.
template <class T>
T floor_remainder(T a, T b) {
  T rest = 0;
  if constexpr (std::is_floating_point_v<T>) {
    rest = std::fmod(a, b);
  } else if (b != 0 && !(std::is_signed_v<T> && b == static_cast<T>(-1))) {
    rest = static_cast<T>(a % b);
  }
  return rest != 0 && is_negative(rest) != is_negative(b) ? static_cast<T>(rest + b) : rest;
}

template <class T>
T floor_quotient(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    if (b == 0) return a / b;
    const T rest = std::fmod(a, b);
    return std::round((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
  } else {
    if (b == 0) return 0;
    if (std::is_signed_v<T> && b == static_cast<T>(-1)) return static_cast<T>(-wrapping(a));
    return static_cast<T>(a / b - (a % b != 0 && is_negative(a) != is_negative(b) ? 1 : 0));
  }
}

template <class T>
T raise(T base, T exponent) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::pow(base, exponent);
  } else {
    Wrapping<T> result = 1;
    Wrapping<T> square = wrapping(base);
    for (auto bits = wrapping(exponent); bits != 0; bits >>= 1U, square *= square) {
      if ((bits & 1U) != 0) result *= square;
    }
    return static_cast<T>(result);
  }
}

template <Opcode op, class T>
[[gnu::always_inline]] inline T apply(T x) {
  using enum Opcode;
  if constexpr (op == Negative) return static_cast<T>(-wrapping(x));
  if constexpr (op == Abs) return static_cast<T>(x > 0 ? wrapping(x) : 0 - wrapping(x));
  if constexpr (op == Sign) return x > 0 ? 1 : is_negative(x) ? static_cast<T>(-1) : x;
  if constexpr (op == Invert) return static_cast<T>(std::is_same_v<T, bool> ? !x : ~wrapping(x));
  if constexpr (op == Floor) return std::floor(x);
  if constexpr (op == Ceil) return std::ceil(x);
  if constexpr (op == Round) return std::nearbyint(x);
  if constexpr (op == RoundBFloat16) return static_cast<float>(BFloat16(static_cast<float>(x)));
  if constexpr (op == RoundFloat16) return static_cast<float>(Float16(static_cast<float>(x)));
  if constexpr (op == Sqrt) return std::sqrt(x);
  if constexpr (op == Rsqrt) return 1 / std::sqrt(x);
  if constexpr (op == Exp) return std::exp(x);
  if constexpr (op == Expm1) return std::expm1(x);
  if constexpr (op == Log) return std::log(x);
  if constexpr (op == Log1p) return std::log1p(x);
  if constexpr (op == Sin) return std::sin(x);
  if constexpr (op == Cos) return std::cos(x);
  if constexpr (op == Tan) return std::tan(x);
  if constexpr (op == Asin) return std::asin(x);
  if constexpr (op == Acos) return std::acos(x);
  if constexpr (op == Sinh) return std::sinh(x);
  if constexpr (op == Cosh) return std::cosh(x);
  if constexpr (op == Tanh) return std::tanh(x);
  if constexpr (op == Asinh) return std::asinh(x);
  if constexpr (op == Acosh) return std::acosh(x);
  if constexpr (op == Atanh) return std::atanh(x);
  if constexpr (op == Sigmoid) return (x < 0 ? std::exp(x) : 1) / (1 + std::exp(-std::abs(x)));
  if constexpr (op == Erf) return std::erf(x);
  if constexpr (op == ErfInv) return static_cast<T>(inverse_erf(x));
  if constexpr (op == Relu) return is_negative(x) ? 0 : x;
  if constexpr (op == Divisor) return x;
}

template <Opcode op, class T>
[[gnu::always_inline]] inline auto apply(T a, T b) {
  using enum Opcode;
  [[maybe_unused]] constexpr unsigned kBits = 8 * sizeof(T);
  if constexpr (op == Add || op == ExactAdd) return static_cast<T>(wrapping(a) + wrapping(b));
  if constexpr (op == Subtract || op == ExactSubtract)
    return static_cast<T>(wrapping(a) - wrapping(b));
  if constexpr (op == Multiply || op == ExactMultiply) {
    const auto result = wrapping(a) * wrapping(b);
    return static_cast<T>(result);
  }
  if constexpr (op == Divide) return a / b;
  if constexpr (op == FloorDivide) return floor_quotient(a, b);
  if constexpr (op == Remainder) return floor_remainder(a, b);
  if constexpr (op == Power || op == ExactPower) return raise(a, b);
  if constexpr (op == Atan2) return std::atan2(a, b);
  if constexpr (op == Minimum) return a < b || is_nan(a) ? a : b;
  if constexpr (op == Maximum) return a > b || is_nan(a) ? a : b;
  if constexpr (op == Gate) return a > 0 ? b : T{0};
  if constexpr (op == And) return static_cast<T>(a & b);
  if constexpr (op == Or) return static_cast<T>(a | b);
  if constexpr (op == Xor) return static_cast<T>(a ^ b);
  if constexpr (op == ShiftLeft) return static_cast<T>(wrapping(b) < kBits ? wrapping(a) << b : 0);
  if constexpr (op == ShiftRight) {
    return static_cast<T>(wrapping(b) < kBits ? a >> b : is_negative(a) ? -1 : 0);
  }
  if constexpr (op == Equal) return a == b;
  if constexpr (op == NotEqual) return a != b;
  if constexpr (op == Less) return a < b;
  if constexpr (op == LessEqual) return a <= b;
  if constexpr (op == AtLeast || op == AtMost) return a;
  if constexpr (op == RandomBits) return threefry(a, b);
}

constexpr bool product_overflows(int64_t a, int64_t b) {
  if (a == -1) return b == std::numeric_limits<int64_t>::min();
  return a != 0 && static_cast<int64_t>(wrapping(a) * wrapping(b)) / a != b;
}

constexpr bool power_overflows(int64_t base, int64_t exponent) {
  if (base >= -1 && base <= 1) return false;
  // Any other base overflows within 63 factors.
  for (int64_t power = base; exponent > 1; --exponent, power *= base) {
    if (product_overflows(power, base)) return true;
  }
  return false;
}

/// Whether the opcode is an error for these operands. `apply` gives some value for them anyway.
template <Opcode op, class T>
[[gnu::always_inline]] inline bool is_refused(T a, T b = T{}) {
  using enum Opcode;
  if constexpr (op == Divisor) return a == 0;
  if constexpr (op == Power && std::is_integral_v<T>) return is_negative(b);
  if constexpr (op == ExactAdd) return (apply<Add>(a, b) < a) != (b < 0);
  if constexpr (op == ExactSubtract) return (apply<Subtract>(a, b) > a) != (b < 0);
  if constexpr (op == ExactMultiply) return product_overflows(a, b);
  if constexpr (op == ExactPower) return b < 0 || power_overflows(a, b);
  if constexpr (op == AtLeast) return a < b;
  if constexpr (op == AtMost) return a > b;
  return false;
}

template <class To, class From>
[[gnu::always_inline]] inline To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (kIsHalf<From>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (kIsHalf<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<To>;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    return is_nan(value) ? 0 : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <Combiner combiner, class T>
constexpr T identity() {
  using Limits = std::numeric_limits<T>;
  if constexpr (combiner == Combiner::Sum) return 0;
  if constexpr (combiner == Combiner::Product) return 1;
  if constexpr (combiner == Combiner::Min) {
    return Limits::has_infinity ? Limits::infinity() : Limits::max();
  }
  return Limits::has_infinity ? static_cast<T>(-Limits::infinity()) : Limits::min();
}

}  // namespace plait
