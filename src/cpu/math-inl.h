// Float32 functions that are right over the whole range, infinities and NaN included.
#if defined(PLAIT_CPU_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_CPU_MATH_INL_H
#undef PLAIT_CPU_MATH_INL_H
#else
#define PLAIT_CPU_MATH_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>

#include <initializer_list>
#include <limits>

#include "cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {

using Floats = Vector<float>;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

HWY_INLINE Floats all(float value) { return hn::Set(Tag<float>(), value); }

/// Coefficients run from the highest power down.
template <class... Rest>
HWY_INLINE Floats polynomial(Floats x, float highest, Rest... rest) {
  Floats sum = all(highest);
  ((sum = hn::MulAdd(sum, x, all(rest))), ...);
  return sum;
}

/// x is power·ln 2 + rest, and the rest is at most half of ln 2.
struct Split {
  Vector<int32_t> power;
  Floats rest;
};

HWY_INLINE Split split_by_ln2(Floats x) {
  // Adding 1.5·2^23 rounds to a whole number, and leaves that in the low bits.
  const Floats shift = all(12582912.0F);
  const Floats shifted = hn::MulAdd(x, all(1.44269504F), shift);
  const Floats whole = hn::Sub(shifted, shift);
  // The first part of ln 2 has few digits, so its product is exact.
  const Floats rough = hn::NegMulAdd(whole, all(0.693359375F), x);
  const Tag<int32_t> integers;
  return {hn::Sub(hn::BitCast(integers, shifted), hn::BitCast(integers, shift)),
          hn::MulAdd(whole, all(2.12194440e-4F), rough)};
}

HWY_INLINE Floats two_to(Vector<int32_t> power) {
  return hn::BitCast(Tag<float>(), hn::ShiftLeft<23>(hn::Add(power, hn::Set(Tag<int32_t>(), 127))));
}

/// The Taylor series, for the rest of a split.
HWY_INLINE Floats expm1_near_zero(Floats x) {
  const Floats higher =
      polynomial(x, 1.0F / 5040, 1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 1.0F / 2);
  return hn::MulAdd(hn::Mul(x, x), higher, x);
}

/// exp(x) for x up to 0, with 0 in place of what would be below 1e-37.
HWY_INLINE Floats decay(Floats x) {
  const auto [power, rest] = split_by_ln2(x);
  const Floats scale = two_to(power);
  return hn::IfThenZeroElse(hn::Lt(x, all(-86.0F)),
                            hn::MulAdd(expm1_near_zero(rest), scale, scale));
}

HWY_INLINE Floats exp(Floats x) {
  // Beyond these the result is 0 or infinite anyway. NaN fails both tests, and passes through.
  x = hn::IfThenElse(hn::Lt(x, all(-105.0F)), all(-105.0F), x);
  x = hn::IfThenElse(hn::Gt(x, all(89.0F)), all(89.0F), x);
  const auto [power, rest] = split_by_ln2(x);
  // Two factors, so that each is a normal float.
  const auto half = hn::ShiftRight<1>(power);
  return hn::Mul(hn::Mul(hn::Add(expm1_near_zero(rest), all(1)), two_to(half)),
                 two_to(hn::Sub(power, half)));
}

HWY_INLINE Floats log(Floats x) {
  const auto ordinary = hn::And(hn::Gt(x, all(0)), hn::Lt(x, all(kInfinity)));
  const Floats special = hn::IfThenElse(hn::Lt(x, all(0)), all(NAN),
                                        hn::IfThenElse(hn::Eq(x, all(0)), all(-kInfinity), x));
  return hn::IfThenElse(ordinary, hn::Log(Tag<float>(), hn::IfThenElse(ordinary, x, all(1))),
                        special);
}

HWY_INLINE Floats log1p(Floats x) {
  // Scaling by x / (sum - 1) undoes the rounding of the sum.
  const Floats sum = hn::Add(x, all(1));
  const auto trivial = hn::Or(hn::Eq(sum, all(1)), hn::Eq(x, all(kInfinity)));
  return hn::IfThenElse(trivial, x, hn::Mul(log(sum), hn::Div(x, hn::Sub(sum, all(1)))));
}

HWY_INLINE Floats tanh(Floats x) {
  const Floats size = hn::IfThenElse(hn::Gt(hn::Abs(x), all(10)), all(10), hn::Abs(x));
  const auto [power, rest] = split_by_ln2(hn::Add(size, size));
  const Floats scale = two_to(power);
  const Floats grown = hn::MulAdd(expm1_near_zero(rest), scale, hn::Sub(scale, all(1)));
  return hn::CopySign(hn::Div(grown, hn::Add(grown, all(2))), x);
}

HWY_INLINE Floats sigmoid(Floats x) {
  const Floats small = exp(hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, all(0)), small, all(1)), hn::Add(small, all(1)));
}

HWY_INLINE Floats erf(Floats x) {
  // The Taylor series near 0, where the relative error matters; elsewhere Abramowitz and Stegun's
  // formula 7.1.26, which is within 1.5e-7.
  const Floats size = hn::Abs(x);
  const Floats square = hn::Mul(x, x);
  const Floats near = hn::Mul(hn::Mul(x, all(1.12837917F)),
                              polynomial(square, 1.0F / 9360, -1.0F / 1320, 1.0F / 216, -1.0F / 42,
                                         1.0F / 10, -1.0F / 3, 1.0F));
  const Floats t = hn::Div(all(1), hn::MulAdd(size, all(0.3275911F), all(1)));
  const Floats tail = hn::Mul(
      t, polynomial(t, 1.061405429F, -1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F));
  const Floats far = hn::CopySign(hn::NegMulAdd(tail, decay(hn::Neg(square)), all(1)), x);
  return hn::IfThenElse(hn::Lt(size, all(0.7F)), near, far);
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
