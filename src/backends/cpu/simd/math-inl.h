// Float32 functions that are right over the whole range, infinities and NaN included.
#if defined(PLAIT_CPU_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_CPU_MATH_INL_H
#undef PLAIT_CPU_MATH_INL_H
#else
#define PLAIT_CPU_MATH_INL_H
#endif

#include <cmath>
#include <limits>

#include "backends/cpu/simd/abreast-inl.h"
#include "core/opcode.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE::abreast {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// NaN fails the test, and passes through.
HWY_INLINE Floats at_least(const Floats& x, float low) {
  return where(less(x, all(low)), all(low), x);
}
HWY_INLINE Floats at_most(const Floats& x, float high) {
  return where(less(all(high), x), all(high), x);
}

/// Coefficients run from the highest power down.
template <class... Rest>
HWY_INLINE Floats polynomial(const Floats& x, float highest, Rest... rest) {
  Floats sum = all(highest);
  ((sum = multiply_add(sum, x, all(rest))), ...);
  return sum;
}

/// x is power·ln 2 + rest, and the rest is at most half of ln 2.
struct Split {
  Integers power;
  Floats rest;
};

HWY_INLINE Split split_by_ln2(const Floats& x) {
  // Adding 1.5·2^23 rounds to a whole number, and leaves that in the low bits.
  const Floats shift = all(12582912.0F);
  const Floats shifted = multiply_add(x, all(1.44269504F), shift);
  const Floats whole = shifted - shift;
  // The first part of ln 2 has few digits, so its product is exact.
  const Floats rough = multiply_add(whole, all(-0.693359375F), x);
  return {bits_of(shifted) - bits_of(shift), multiply_add(whole, all(2.12194440e-4F), rough)};
}

HWY_INLINE Floats two_to(const Integers& power) {
  return from_bits(into_exponent(power + all_integers(127)));
}

/// For the rest of a split: the polynomial of degree 6 with the least relative error, 3e-9.
HWY_INLINE Floats exp_near_zero(const Floats& x) {
  return polynomial(x, 1.38145988e-3F, 8.36871658e-3F, 0.041668389F, 0.166665211F, 0.49999994F,
                    1.0F, 1.0F);
}

/// The Taylor series, for the rest of a split.
HWY_INLINE Floats expm1_near_zero(const Floats& x) {
  const Floats higher =
      polynomial(x, 1.0F / 5040, 1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 1.0F / 2);
  return multiply_add(x * x, higher, x);
}

/// Both ways scale exactly where the result is normal, so no element depends on its neighbours.
HWY_INLINE Floats exp(const Floats& x) {
  if (HWY_LIKELY(holds_for_all(less(absolute(x), all(87))))) {
    const auto [power, rest] = split_by_ln2(x);
    return from_bits(bits_of(exp_near_zero(rest)) + into_exponent(power));
  }
  // Beyond these the result is 0 or infinite anyway.
  const auto [power, rest] = split_by_ln2(at_most(at_least(x, -105), 89));
  // Two factors, so that each is a normal float.
  const Integers half = halved(power);
  return exp_near_zero(rest) * two_to(half) * two_to(power - half);
}

HWY_INLINE Floats expm1(const Floats& x) {
  const auto [power, rest] = split_by_ln2(at_most(at_least(x, -20), 89));
  // Half of the result, since the whole of 2^128 is no float.
  const Floats scale = two_to(power - all_integers(1));
  const Floats half = multiply_add(expm1_near_zero(rest), scale, scale - all(0.5F));
  return where(less(absolute(x), all(1e-10F)), x, half + half);
}

HWY_INLINE Floats log(const Floats& x) {
  const auto ordinary = both(less(all(0), x), less(x, all(kInfinity)));
  const Floats special =
      where(less(x, all(0)), all(NAN), where(equal(x, all(0)), all(-kInfinity), x));
  return where(ordinary, log_of_ordinary(where(ordinary, x, all(1))), special);
}

HWY_INLINE Floats log1p(const Floats& x) {
  // Scaling by x / (sum - 1) undoes the rounding of the sum.
  const Floats sum = x + all(1);
  const auto trivial = either(equal(sum, all(1)), equal(x, all(kInfinity)));
  return where(trivial, x, log(sum) * (x / (sum - all(1))));
}

HWY_INLINE Floats tanh(const Floats& x) {
  const Floats size = at_most(absolute(x), 10);
  const auto [power, rest] = split_by_ln2(size + size);
  const Floats scale = two_to(power);
  const Floats grown = multiply_add(expm1_near_zero(rest), scale, scale - all(1));
  return copy_sign(grown / (grown + all(2)), x);
}

HWY_INLINE Floats sigmoid(const Floats& x) {
  const Floats small = exp(negative(absolute(x)));
  return where(less(x, all(0)), small, all(1)) / (small + all(1));
}

HWY_INLINE Floats erf(const Floats& x) {
  // The rational function with the least relative error, 5e-8, up to where erf rounds to 1.
  const Floats size = absolute(x);
  const Floats square = x * x;
  const Floats above = polynomial(square, 1.99242756e-8F, -1.95780854e-6F, 1.41844896e-4F,
                                  3.70139466e-3F, 0.050572671F, 0.199919596F, 1.12837911F);
  const Floats below =
      polynomial(square, 9.55985452e-4F, 0.014352777F, 0.114996366F, 0.510505795F, 1.0F);
  return copy_sign(where(less(all(3.92F), size), all(1), at_most(size * above / below, 1)), x);
}

template <Opcode op>
HWY_INLINE Floats compute(const Floats& x) {
  using enum Opcode;
  if constexpr (op == Exp) return exp(x);
  if constexpr (op == Expm1) return expm1(x);
  if constexpr (op == Log) return log(x);
  if constexpr (op == Log1p) return log1p(x);
  if constexpr (op == Tanh) return tanh(x);
  if constexpr (op == Sigmoid) return sigmoid(x);
  if constexpr (op == Erf) return erf(x);
}

}  // namespace plait::cpu::HWY_NAMESPACE::abreast
HWY_AFTER_NAMESPACE();

#endif
