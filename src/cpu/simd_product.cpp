// The matrix product's micro-kernel: a block of the result stays in registers along all of k.
#include <algorithm>

#include "core/arithmetic.h"
#include "cpu/table.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd_product.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vector-inl.h"

// The loops over a block must unroll fully, or its totals would live in memory.
#ifndef PLAIT_UNROLL
#define PLAIT_UNROLL _Pragma("GCC unroll 16")
#endif

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

/// Six rows of this many vectors, one row of b and one element of a fill the registers: 29 of
/// AVX-512's and NEON's 32, or 15 of AVX2's 16.
constexpr int kPanelVectors = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;

template <class T>
constexpr int64_t kPanelWidth = kPanelVectors* kLanes<T>;

/// Applies the epilogue to the part of one vector that lies within the result, and stores it.
template <class T>
HWY_NOINLINE void finish_partly(const ProductArgs<T>& args, const T* totals, int rows, int64_t row,
                                int64_t column, int64_t count) {
  const Tag<T> d;
  for (int i = 0; i < rows; ++i) {
    const int64_t at = (row + i) * args.c_row + column;
    Vector<T> value = hn::Load(d, totals + i * kLanes<T>);
    if (args.earlier) {
      value = hn::Add(value,
                      load_first(d, args.earlier + (row + i) * args.earlier_row + column, count));
    }
    if (args.scale) value = hn::Mul(value, hn::Set(d, *args.scale));
    if (args.bias) value = hn::Add(value, load_first(d, args.bias + column, count));
    if (args.subtracts) value = hn::Neg(value);
    if (args.addend) value = hn::Add(load_first(d, args.addend + at, count), value);
    if (args.relu) value = relu(value);
    if (args.gate) value = gate(load_first(d, args.gate + at, count), value);
    store_first(value, d, args.c + at, count);
  }
}

template <class T, int rows>
HWY_INLINE void finish(const ProductArgs<T>& args, Vector<T> (&totals)[rows], int64_t row,
                       int64_t column) {
  const Tag<T> d;
  const int64_t stride = args.c_row;
  T* c = args.c + row * stride + column;
  if (args.earlier) {
    const T* from = args.earlier + row * args.earlier_row + column;
    PLAIT_UNROLL
    for (int i = 0; i < rows; ++i)
      totals[i] = hn::Add(totals[i], hn::LoadU(d, from + i * args.earlier_row));
  }
  if (args.scale) {
    const Vector<T> scale = hn::Set(d, *args.scale);
    PLAIT_UNROLL
    for (int i = 0; i < rows; ++i) totals[i] = hn::Mul(totals[i], scale);
  }
  if (args.bias) {
    const Vector<T> bias = hn::LoadU(d, args.bias + column);
    PLAIT_UNROLL
    for (int i = 0; i < rows; ++i) totals[i] = hn::Add(totals[i], bias);
  }
  if (args.addend) {
    const T* from = args.addend + row * stride + column;
    const Vector<T> sign = hn::Set(d, args.subtracts ? T{-0.0} : T{0.0});
    PLAIT_UNROLL
    for (int i = 0; i < rows; ++i) {
      totals[i] = hn::Add(hn::LoadU(d, from + i * stride), hn::Xor(totals[i], sign));
    }
  }
  if (args.relu) {
    PLAIT_UNROLL
    for (int i = 0; i < rows; ++i) totals[i] = relu(totals[i]);
  }
  if (args.gate) {
    const T* from = args.gate + row * stride + column;
    PLAIT_UNROLL
    for (int i = 0; i < rows; ++i) totals[i] = gate(hn::LoadU(d, from + i * stride), totals[i]);
  }
  PLAIT_UNROLL
  for (int i = 0; i < rows; ++i) hn::StoreU(totals[i], d, c + i * stride);
}

template <class T, int rows, int vectors>
HWY_NOINLINE void multiply_block(const ProductArgs<T>& args, const T* b, int64_t row,
                                 int64_t column) {
  const Tag<T> d;
  Vector<T> totals[vectors][rows];
  PLAIT_UNROLL
  for (int j = 0; j < vectors; ++j) {
    PLAIT_UNROLL
    for (int i = 0; i < rows; ++i) totals[j][i] = hn::Zero(d);
  }
  // A weight that is updated here comes from memory, and has the whole sum's time to arrive.
  if (args.addend) {
    PLAIT_UNROLL
    for (int i = 0; i < rows; ++i) {
      PLAIT_UNROLL
      for (int j = 0; j < vectors; ++j) {
        __builtin_prefetch(args.addend + (row + i) * args.c_row + column + j * kLanes<T>, 0, 2);
      }
    }
  }
  const int64_t a_row = args.a_row;
  const int64_t a_column = args.a_column;
  const int64_t b_row = args.b_row;
  const T* a = args.a + row * a_row;
  for (int64_t k = args.k; k > 0; --k, a += a_column, b += b_row) {
    Vector<T> right[vectors];
    PLAIT_UNROLL
    for (int j = 0; j < vectors; ++j) right[j] = hn::LoadU(d, b + j * kLanes<T>);
    PLAIT_UNROLL
    for (int i = 0; i < rows; ++i) {
      const Vector<T> left = hn::Set(d, a[i * a_row]);
      PLAIT_UNROLL
      for (int j = 0; j < vectors; ++j) totals[j][i] = hn::MulAdd(left, right[j], totals[j][i]);
    }
  }
  PLAIT_UNROLL
  for (int j = 0; j < vectors; ++j, column += kLanes<T>) {
    if (j + 1 < vectors || column + kLanes<T> <= args.n) {
      finish(args, totals[j], row, column);
    } else {
      HWY_ALIGN T spilled[rows * kLanes<T>];
      PLAIT_UNROLL
      for (int i = 0; i < rows; ++i) hn::Store(totals[j][i], d, spilled + i * kLanes<T>);
      finish_partly(args, spilled, rows, row, column, args.n - column);
    }
  }
}

/// All rows of the panel at `column`, which is `vectors` wide or less.
template <class T, int vectors>
void multiply_panel(const ProductArgs<T>& args, const T* b, int64_t column) {
  if constexpr (vectors > 1) {
    if (args.n - column <= (vectors - 1) * kLanes<T>) {
      return multiply_panel<T, vectors - 1>(args, b, column);
    }
  }
  // Two FMA units with a latency of four need eight totals in flight.
  constexpr int kRows = vectors == 1 ? 8 : 6;
  int64_t row = 0;
  // Eight rows are left to two blocks of four, which is faster than six and two.
  for (; args.m - row >= kRows && (kRows == 8 || args.m - row != 8); row += kRows) {
    multiply_block<T, kRows, vectors>(args, b, row, column);
  }
  for (; args.m - row >= 4; row += 4) multiply_block<T, 4, vectors>(args, b, row, column);
  for (; args.m - row >= 2; row += 2) multiply_block<T, 2, vectors>(args, b, row, column);
  if (row < args.m) multiply_block<T, 1, vectors>(args, b, row, column);
}

template <class T>
void multiply(const ProductArgs<T>& args) {
  for (int64_t panel = 0; panel * kPanelWidth<T> < args.n; ++panel) {
    multiply_panel<T, kPanelVectors>(args, args.b + panel * args.b_panel, panel * kPanelWidth<T>);
  }
}

template <class T>
void pack_rows(const T* b, int64_t stride, int64_t k, int64_t n, T* out) {
  const Tag<T> d;
  for (int64_t row = 0; row < k; ++row) {
    for (int64_t column = 0; column < n; column += kLanes<T>) {
      const T* from = b + row * stride + column;
      T* to = out + (column / kPanelWidth<T> * k + row) * kPanelWidth<T> + column % kPanelWidth<T>;
      hn::StoreU(n - column < kLanes<T> ? load_first(d, from, n - column) : hn::LoadU(d, from), d,
                 to);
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

int64_t spin(int64_t turns) {
  // Enough chains to hide the latency, and few enough for AVX2's registers.
  constexpr int kChains = 12;
  const Tag<float> d;
  volatile float opaque = 0.5F;
  const Vector<float> half = hn::Set(d, opaque);
  Vector<float> chains[kChains];
  for (Vector<float>& chain : chains) chain = hn::Set(d, opaque);
  for (int64_t turn = 0; turn < turns; ++turn) {
    PLAIT_UNROLL
    for (Vector<float>& chain : chains) chain = hn::MulAdd(chain, half, half);
  }
  PLAIT_UNROLL
  for (const Vector<float>& chain : chains) opaque = hn::GetLane(chain);
  return turns * kChains * kLanes<float> * 2;
}

void fill(Table& table) {
  table.spin = spin;
  table.product32 = {kLanes<float>, kPanelWidth<float>, multiply<float>, pack<float>};
  table.product64 = {kLanes<double>, kPanelWidth<double>, multiply<double>, pack<double>};
}

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {
HWY_EXPORT(fill);
void fill_product(Table& table) { HWY_DYNAMIC_DISPATCH(fill)(table); }
}  // namespace plait::cpu
#endif
