// AVX-512's instructions for pairs of bfloat16. They take subnormal numbers for zero.
#if defined(PLAIT_CPU_PAIRS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_CPU_PAIRS_INL_H
#undef PLAIT_CPU_PAIRS_INL_H
#else
#define PLAIT_CPU_PAIRS_INL_H
#endif

#include <algorithm>

#include "backends/cpu/simd/loops.h"
#include "backends/cpu/simd/vector-inl.h"

#undef PLAIT_HAS_PAIRS
#if HWY_TARGET == HWY_AVX3
#define PLAIT_HAS_PAIRS 1
#else
#define PLAIT_HAS_PAIRS 0
#endif

#if PLAIT_HAS_PAIRS
HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {

// Intrinsics would need a target of their own, and so a second copy of every other loop.

HWY_INLINE Vector<float> multiply_add_pairs(Vector<float> a, Vector<float> b, Vector<float> total) {
  asm("vdpbf16ps %2, %1, %0" : "+v"(total.raw) : "v"(a.raw), "v"(b.raw));
  return total;
}

/// Those of `first`, and then those of `second`, in bfloat16.
HWY_INLINE Vector<float> narrow_both(Vector<float> first, Vector<float> second) {
  Vector<float> both;
  asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(both.raw) : "v"(first.raw), "v"(second.raw));
  return both;
}

inline void pair_columns(Area area, Rows<float> to, Rows<const float> from) {
  const Tag<float> d;
  constexpr int64_t kWidth = kLanes<float>;
  for (int64_t row = 0; row < area.rows; ++row) {
    const float* in = from[row];
    float* out = to[row];
    int64_t left = area.columns;
    for (; left >= 2 * kWidth; left -= 2 * kWidth, in += 2 * kWidth, out += kWidth) {
      hn::StoreU(narrow_both(hn::LoadU(d, in), hn::LoadU(d, in + kWidth)), d, out);
    }
    if (left == 0) continue;
    const auto second = left > kWidth ? load_first(d, in + kWidth, left - kWidth) : hn::Zero(d);
    hn::StoreU(narrow_both(load_first(d, in, std::min(left, kWidth)), second), d, out);
  }
}

inline void pair_rows(Area area, Rows<float> to, Rows<const float> from) {
  const Tag<float> d;
  constexpr int64_t kWidth = kLanes<float>;
  // Word i takes halves i and 16 + i.
  const Tag<uint32_t> words;
  const auto order =
      hn::Add(hn::Mul(hn::Iota(words, 0), hn::Set(words, 0x10001)), hn::Set(words, 0x100000));
  for (int64_t row = 0; row < area.rows; row += 2) {
    const bool has_second = row + 1 < area.rows;
    for (int64_t column = 0; column < area.columns; column += kWidth) {
      const int64_t left = area.columns - column;
      const auto load = [&](const float* in) PLAIT_INLINE {
        return left >= kWidth ? hn::LoadU(d, in + column) : load_first(d, in + column, left);
      };
      const auto both =
          narrow_both(load(from[row]), has_second ? load(from[row + 1]) : hn::Zero(d));
      const Vector<uint32_t> pairs{
          _mm512_permutexvar_epi16(order.raw, hn::BitCast(words, both).raw)};
      hn::StoreU(hn::BitCast(d, pairs), d, to[row / 2] + column);
    }
  }
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
