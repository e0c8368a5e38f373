// NVRTC has no standard library. This stands for the few of its headers that the files shared with
// the host include.
#pragma once

using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long long;

// The shared files have attributes and pragmas for GCC.
#pragma nv_diag_suppress 161, 1097

namespace std {

enum class byte : unsigned char {};

template <class T, int kSize>
struct array {
  T elements[kSize];
  constexpr const T& operator[](int i) const { return elements[i]; }
};

template <class A, class B>
constexpr bool is_same_v = false;
template <class T>
constexpr bool is_same_v<T, T> = true;

template <class T, class... Any>
constexpr bool kIsOneOf = (is_same_v<T, Any> || ...);

template <class T>
constexpr bool is_floating_point_v = kIsOneOf<T, float, double>;
template <class T>
constexpr bool is_signed_v = kIsOneOf<T, int8_t, int16_t, int32_t, int64_t, float, double>;
template <class T>
constexpr bool is_integral_v =
    kIsOneOf<T, bool, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t>;

template <bool kCondition, class A, class B>
struct conditional {
  using type = A;
};
template <class A, class B>
struct conditional<false, A, B> {
  using type = B;
};
template <bool kCondition, class A, class B>
using conditional_t = typename conditional<kCondition, A, B>::type;

/// Of a wider `From`, it takes the first bytes.
template <class To, class From>
To bit_cast(From from) {
  To to;
  memcpy(&to, &from, sizeof(to));
  return to;
}

/// `min` and `max` are those of integers.
template <class T>
struct numeric_limits {
  static constexpr bool has_infinity = is_floating_point_v<T>;
  static T infinity() { return static_cast<T>(__int_as_float(0x7F800000)); }
  static constexpr T max() {
    return static_cast<T>(~0ULL >> (64 - 8 * sizeof(T) + is_signed_v<T>));
  }
  static constexpr T min() { return static_cast<T>(is_signed_v<T> ? -max() - 1 : 0); }
};

using ::abs, ::fabs, ::floor, ::ceil, ::round, ::nearbyint, ::fmod, ::isnan;
using ::sin, ::cos, ::tan, ::asin, ::acos, ::atan2;
using ::sinh, ::cosh, ::tanh, ::asinh, ::acosh, ::atanh;
using ::sqrt, ::exp, ::expm1, ::log, ::log1p, ::erf;

/// CUDA's own can miss a whole power that a float holds exactly, such as 2^29, and the host's
/// cannot. So such a power is multiplied out for as long as nothing is rounded.
template <class T>
T pow(T base, T exponent) {
  constexpr T kMostExponent = 1024;
  // The error of a product that is smaller may be too small to hold.
  constexpr T kLeast = sizeof(T) == 4 ? 0x1p-100 : 0x1p-960;
  bool is_exact = exponent == rint(exponent) && fabs(exponent) < kMostExponent;
  const auto times = [&](T a, T b) {
    const T product = a * b;
    is_exact &= fma(a, b, -product) == 0 && fabs(product) > kLeast;
    return product;
  };
  T result = 1;
  T square = base;
  for (int bits = is_exact ? static_cast<int>(fabs(exponent)) : 0; bits != 0 && is_exact;
       bits /= 2) {
    if (bits % 2 != 0) result = times(result, square);
    if (bits > 1) square = times(square, square);
  }
  if (!is_exact) return ::pow(base, exponent);
  return exponent < 0 ? 1 / result : result;
}

}  // namespace std

namespace plait {

inline float inverse_erf(float y) { return erfinvf(y); }
inline double inverse_erf(double y) { return erfinv(y); }

}  // namespace plait
