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
using ::sqrt, ::pow, ::exp, ::expm1, ::log, ::log1p, ::erf;

}  // namespace std

namespace plait {

inline float inverse_erf(float y) { return erfinvf(y); }
inline double inverse_erf(double y) { return erfinv(y); }

}  // namespace plait
