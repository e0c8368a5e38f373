// Several vectors that go through a long function in step. One vector's chain of operations would
// fill the core's scheduler with work that cannot start yet, at half the speed.
#if defined(PLAIT_CPU_ABREAST_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_CPU_ABREAST_INL_H
#undef PLAIT_CPU_ABREAST_INL_H
#else
#define PLAIT_CPU_ABREAST_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>

#include "backends/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE::abreast {

inline constexpr int kCount = 4;

/// Of vectors or masks.
template <class V>
struct Several {
  V each[kCount];
};

using Floats = Several<Vector<float>>;
using Integers = Several<Vector<int32_t>>;

template <class V>
HWY_INLINE Several<V> copies_of(V value) {
  return {{value, value, value, value}};
}

HWY_INLINE Floats all(float value) { return copies_of(hn::Set(Tag<float>(), value)); }
HWY_INLINE Integers all_integers(int32_t value) {
  return copies_of(hn::Set(Tag<int32_t>(), value));
}

// Defines `name`, which gives its operands' vectors to `call`, after any further arguments. It
// initialises each at once, since GCC cannot build the default constructor for NEON's vectors.
#define PLAIT_ABREAST(name, call, ...)                                       \
  template <class... V>                                                      \
  HWY_INLINE auto name(const Several<V>&... x) {                             \
    using Result = decltype(call(__VA_ARGS__ __VA_OPT__(, ) x.each[0]...));  \
    return Several<Result>{{call(__VA_ARGS__ __VA_OPT__(, ) x.each[0]...),   \
                            call(__VA_ARGS__ __VA_OPT__(, ) x.each[1]...),   \
                            call(__VA_ARGS__ __VA_OPT__(, ) x.each[2]...),   \
                            call(__VA_ARGS__ __VA_OPT__(, ) x.each[3]...)}}; \
  }

PLAIT_ABREAST(add, hn::Add)
PLAIT_ABREAST(subtract, hn::Sub)
PLAIT_ABREAST(multiply, hn::Mul)
PLAIT_ABREAST(divide, hn::Div)
PLAIT_ABREAST(multiply_add, hn::MulAdd)
PLAIT_ABREAST(negative, hn::Neg)
PLAIT_ABREAST(absolute, hn::Abs)
PLAIT_ABREAST(copy_sign, hn::CopySign)
PLAIT_ABREAST(less, hn::Lt)
PLAIT_ABREAST(equal, hn::Eq)
PLAIT_ABREAST(both, hn::And)
PLAIT_ABREAST(either, hn::Or)
PLAIT_ABREAST(where, hn::IfThenElse)
PLAIT_ABREAST(zero_where, hn::IfThenZeroElse)
PLAIT_ABREAST(halved, hn::ShiftRight<1>)
PLAIT_ABREAST(into_exponent, hn::ShiftLeft<23>)
PLAIT_ABREAST(bits_of, hn::BitCast, Tag<int32_t>())
PLAIT_ABREAST(from_bits, hn::BitCast, Tag<float>())
PLAIT_ABREAST(log_of_ordinary, hn::Log, Tag<float>())
#undef PLAIT_ABREAST

template <class V>
HWY_INLINE Several<V> operator+(const Several<V>& a, const Several<V>& b) {
  return add(a, b);
}

template <class V>
HWY_INLINE Several<V> operator-(const Several<V>& a, const Several<V>& b) {
  return subtract(a, b);
}

template <class Mask>
HWY_INLINE bool holds_for_all(const Several<Mask>& masks) {
  const auto& [a, b, c, d] = masks.each;
  return hn::AllTrue(Tag<float>(), hn::And(hn::And(a, b), hn::And(c, d)));
}

HWY_INLINE Floats operator*(const Floats& a, const Floats& b) { return multiply(a, b); }
HWY_INLINE Floats operator/(const Floats& a, const Floats& b) { return divide(a, b); }

}  // namespace plait::cpu::HWY_NAMESPACE::abreast
HWY_AFTER_NAMESPACE();

#endif
