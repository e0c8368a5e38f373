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

HWY_INLINE Floats keep_nan(Floats x, Floats result) {
  return hn::IfThenElse(hn::IsNaN(x), x, result);
}

/// Coefficients run from the highest power down.
template <class... Rest>
HWY_INLINE Floats polynomial(Floats x, float highest, Rest... rest) {
  Floats sum = all(highest);
  ((sum = hn::MulAdd(sum, x, all(rest))), ...);
  return sum;
}

HWY_INLINE Floats exp(Floats x) {
  // Highway's Exp is right up to where float32 overflows, and gives 0 for NaN.
  const auto in_range = hn::Lt(x, all(89.0F));
  const Floats clamped = hn::Max(hn::IfThenElseZero(in_range, x), all(-105.0F));
  return hn::IfThenElse(in_range, hn::Exp(Tag<float>(), clamped), hn::Mul(x, all(kInfinity)));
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
  const Floats size = hn::IfThenElse(hn::Lt(hn::Abs(x), all(10)), hn::Abs(x), all(10));
  const Floats grown = hn::Expm1(Tag<float>(), hn::Add(size, size));
  return keep_nan(x, hn::CopySign(hn::Div(grown, hn::Add(grown, all(2))), x));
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
  const Floats far = hn::CopySign(hn::NegMulAdd(tail, exp(hn::Neg(square)), all(1)), x);
  return hn::IfThenElse(hn::Lt(size, all(0.7F)), near, far);
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
