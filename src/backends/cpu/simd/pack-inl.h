// Copies a matrix into panels, the layout that the product's micro-kernel reads fastest.
#if defined(PLAIT_CPU_PACK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_CPU_PACK_INL_H
#undef PLAIT_CPU_PACK_INL_H
#else
#define PLAIT_CPU_PACK_INL_H
#endif

#include <algorithm>

#include "backends/cpu/simd/loops.h"
#include "backends/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {

/// Six rows of this many vectors, one row of b and one element of a fill the registers: 29 of
/// AVX-512's and NEON's 32, or 15 of AVX2's 16.
constexpr int kPanelVectors = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;

template <class T>
constexpr int64_t kPanelWidth = kPanelVectors* kLanes<T>;

template <class T>
void pack_rows(const T* b, int64_t stride, int64_t k, int64_t n, T* out) {
  const Tag<T> d;
  // A few rows at a time, so that both the reads and the writes go in runs.
  constexpr int64_t kRows = 16;
  for (int64_t first = 0; first < k; first += kRows) {
    const int64_t rows = std::min(kRows, k - first);
    for (int64_t column = 0; column < n; column += kPanelWidth<T>) {
      const T* from = b + first * stride + column;
      T* to = out + column * k + first * kPanelWidth<T>;
      const int64_t width = n - column;
      for (int64_t row = 0; row < rows; ++row, from += stride, to += kPanelWidth<T>) {
        PLAIT_UNROLL
        for (int64_t i = 0; i < kPanelWidth<T>; i += kLanes<T>) {
          if (width - i >= kLanes<T>) {
            hn::StoreU(hn::LoadU(d, from + i), d, to + i);
          } else if (width > i) {
            hn::StoreU(load_first(d, from + i, width - i), d, to + i);
          }
        }
      }
    }
  }
}

#if HWY_TARGET != HWY_SCALAR
/// Four floats from each of several rows, four rows apart.
template <class D>
HWY_INLINE hn::Vec<D> load_fours(D d, const float* from, int64_t stride) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return hn::LoadU(d, from);
  } else {
    const hn::Half<D> half;
    const auto upper = load_fours(half, from + hn::MaxLanes(half) * stride, stride);
    return hn::Combine(d, upper, load_fours(half, from, stride));
  }
}

/// Turns four columns of a vector's worth of rows into four rows of a panel.
HWY_INLINE void transpose_four(const float* from, int64_t stride, float* to) {
  const Tag<float> d;
  Vector<float> rows[4];
  for (int i = 0; i < 4; ++i) rows[i] = load_fours(d, from + i * stride, stride);
  const auto low_even = hn::InterleaveLower(d, rows[0], rows[2]);
  const auto low_odd = hn::InterleaveLower(d, rows[1], rows[3]);
  const auto high_even = hn::InterleaveUpper(d, rows[0], rows[2]);
  const auto high_odd = hn::InterleaveUpper(d, rows[1], rows[3]);
  hn::StoreU(hn::InterleaveLower(d, low_even, low_odd), d, to);
  hn::StoreU(hn::InterleaveUpper(d, low_even, low_odd), d, to + kPanelWidth<float>);
  hn::StoreU(hn::InterleaveLower(d, high_even, high_odd), d, to + 2 * kPanelWidth<float>);
  hn::StoreU(hn::InterleaveUpper(d, high_even, high_odd), d, to + 3 * kPanelWidth<float>);
}
#endif

template <class T>
void pack(const T* b, int64_t row_stride, int64_t column_stride, int64_t k, int64_t n, T* out) {
  if (column_stride == 1) return pack_rows(b, row_stride, k, n, out);
  for (int64_t column = 0; column < n; column += kLanes<T>) {
    const T* from = b + column * column_stride;
    T* to = out + column / kPanelWidth<T> * k * kPanelWidth<T> + column % kPanelWidth<T>;
    const int64_t width = std::min(kLanes<T>, n - column);
    int64_t row = 0;
#if HWY_TARGET != HWY_SCALAR
    if constexpr (std::is_same_v<T, float>) {
      for (; row_stride == 1 && width == kLanes<T> && row + 4 <= k; row += 4) {
        transpose_four(from + row, column_stride, to + row * kPanelWidth<T>);
      }
    }
#endif
    for (; row < k; ++row) {
      T* own = to + row * kPanelWidth<T>;
      hn::StoreU(hn::Zero(Tag<T>()), Tag<T>(), own);
      for (int64_t i = 0; i < width; ++i) own[i] = from[row * row_stride + i * column_stride];
    }
  }
}

inline void round_rows(Area area, Rows<float> to, Rows<const float> from) {
  const Tag<float> d;
  for (int64_t row = 0; row < area.rows; ++row) {
    const float* in = from[row];
    float* out = to[row];
    int64_t i = 0;
    for (; i + kLanes<float> <= area.columns; i += kLanes<float>) {
      hn::StoreU(round_to_bfloat16(hn::LoadU(d, in + i)), d, out + i);
    }
    if (const int64_t left = area.columns - i; left > 0) {
      store_first(round_to_bfloat16(load_first(d, in + i, left)), d, out + i, left);
    }
  }
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
