// What every vector loop shares: the one way to handle a tail, and min and max that keep NaN.
#if defined(PLAIT_CPU_VECTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_CPU_VECTOR_INL_H
#undef PLAIT_CPU_VECTOR_INL_H
#else
#define PLAIT_CPU_VECTOR_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <limits>

// A loop over a block of vectors must unroll fully, or they would live in memory.
#ifndef PLAIT_UNROLL
#define PLAIT_UNROLL _Pragma("GCC unroll 16")
/// For a lambda that works on such a block.
#define PLAIT_INLINE HWY_ATTR __attribute__((always_inline))
#endif

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vector = hn::Vec<Tag<T>>;
/// Only targets whose vector length is fixed are built.
template <class T>
constexpr int64_t kLanes = hn::MaxLanes(Tag<T>());

// Masked loads may fault, and blended stores may race with the next tile, on all but AVX-512.
// Elsewhere a tail moves in halves, quarters and so on, which stay in registers.

/// The first `count` lanes from `from`, and zero in the rest.
template <class D>
HWY_INLINE hn::Vec<D> load_first(D d, const hn::TFromD<D>* from, int64_t count) {
#if HWY_TARGET <= HWY_AVX3 && !HWY_IS_ASAN
  return hn::MaskedLoad(hn::FirstN(d, count), d, from);
#elif HWY_TARGET == HWY_SCALAR
  return count > 0 ? hn::LoadU(d, from) : hn::Zero(d);
#else
  if constexpr (hn::MaxLanes(D()) == 1) {
    return count > 0 ? hn::LoadU(d, from) : hn::Zero(d);
  } else {
    const hn::Half<D> half;
    constexpr int64_t kHalf = hn::MaxLanes(D()) / 2;
    if (count < kHalf) return hn::Combine(d, hn::Zero(half), load_first(half, from, count));
    return hn::Combine(d, load_first(half, from + kHalf, count - kHalf), hn::LoadU(half, from));
  }
#endif
}

template <class D>
HWY_INLINE void store_first(hn::Vec<D> value, D d, hn::TFromD<D>* to, int64_t count) {
#if HWY_TARGET <= HWY_AVX3 && !HWY_IS_ASAN
  hn::BlendedStore(value, hn::FirstN(d, count), d, to);
#elif HWY_TARGET == HWY_SCALAR
  if (count > 0) hn::StoreU(value, d, to);
#else
  if constexpr (hn::MaxLanes(D()) == 1) {
    if (count > 0) hn::StoreU(value, d, to);
  } else {
    const hn::Half<D> half;
    constexpr int64_t kHalf = hn::MaxLanes(D()) / 2;
    if (count < kHalf) return store_first(hn::LowerHalf(half, value), half, to, count);
    hn::StoreU(hn::LowerHalf(half, value), half, to);
    store_first(hn::UpperHalf(half, value), half, to + kHalf, count - kHalf);
  }
#endif
}

/// Loads and stores the lanes of one column of vectors, which may be the last and partly filled.
template <class T, bool whole>
struct Lanes {
  int64_t column;
  int64_t count;

  HWY_INLINE Vector<T> load(const T* row) const {
    return whole ? hn::LoadU(Tag<T>(), row + column) : load_first(Tag<T>(), row + column, count);
  }
  HWY_INLINE void store(Vector<T> value, T* row) const {
    if (!whole) return store_first(value, Tag<T>(), row + column, count);
    hn::StoreU(value, Tag<T>(), row + column);
  }
};

template <class V>
HWY_INLINE V minimum(V a, V b) {
  return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(a)), a, b);
}

template <class V>
HWY_INLINE V maximum(V a, V b) {
  return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b);
}

// Of a NaN, or of two zeros, x86's minimum and maximum give the second operand.

template <class V>
HWY_INLINE V relu(V x) {
  const V zero = hn::Zero(hn::DFromV<V>());
#if HWY_TARGET <= HWY_AVX2 && HWY_ARCH_X86
  return hn::Max(zero, x);
#else
  return hn::IfThenZeroElse(hn::Lt(x, zero), x);
#endif
}

/// `minimum`, for a ceiling that is not NaN.
template <class V>
HWY_INLINE V capped(V x, V ceiling) {
#if HWY_TARGET <= HWY_AVX2 && HWY_ARCH_X86
  return hn::Min(ceiling, x);
#else
  return hn::IfThenElse(hn::Lt(ceiling, x), ceiling, x);
#endif
}

template <class V>
HWY_INLINE V gate(V x, V passed) {
  return hn::IfThenElseZero(hn::Gt(x, hn::Zero(hn::DFromV<V>())), passed);
}

// These two give the bits that the types of core/half.h do, but for which NaN it is.

template <class V>
HWY_INLINE V round_to_bfloat16(V x) {
  const hn::DFromV<V> d;
  const hn::RebindToUnsigned<decltype(d)> words;
  const auto bits = hn::BitCast(words, x);
  const auto is_odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(words, 1));
  const auto raised = hn::Add(hn::Add(bits, hn::Set(words, 0x7FFF)), is_odd);
  const V rounded = hn::BitCast(d, hn::And(raised, hn::Set(words, 0xFFFF0000)));
  return hn::IfThenElse(hn::IsNaN(x), x, rounded);
}

template <class V>
HWY_INLINE V round_to_float16(V x) {
  const hn::DFromV<V> d;
  const V infinity = hn::Set(d, std::numeric_limits<float>::infinity());
  const V size = hn::Abs(x);
  // Beside 2^13 times its leading digit, a number keeps just the 11 digits of a float16.
  const V large =
      hn::Mul(hn::Max(hn::And(size, infinity), hn::Set(d, 0x1p-14F)), hn::Set(d, 0x1p13F));
  const V rounded = hn::Sub(hn::Add(size, large), large);
  return hn::CopySign(hn::IfThenElse(hn::Ge(size, hn::Set(d, 65520.0F)), infinity, rounded), x);
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
