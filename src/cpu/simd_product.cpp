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
    if (args.accumulate) value = hn::Add(value, load_first(d, args.c + at, count));
    if (args.bias) value = hn::Add(value, load_first(d, args.bias + column, count));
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
  if (args.accumulate) {
    PLAIT_UNROLL
    for (int i = 0; i < rows; ++i) totals[i] = hn::Add(totals[i], hn::LoadU(d, c + i * stride));
  }
  if (args.bias) {
    const Vector<T> bias = hn::LoadU(d, args.bias + column);
    PLAIT_UNROLL
    for (int i = 0; i < rows; ++i) totals[i] = hn::Add(totals[i], bias);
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

template <class T>
void pack(const T* b, int64_t row_stride, int64_t column_stride, int64_t k, int64_t n, T* out) {
  if (column_stride == 1) return pack_rows(b, row_stride, k, n, out);
  // Sixteen rows at a time use a whole cache line of a transposed matrix.
  constexpr int64_t kRows = 16;
  for (int64_t first = 0; first < n; first += kPanelWidth<T>, out += k * kPanelWidth<T>) {
    const int64_t width = std::min(kPanelWidth<T>, n - first);
    for (int64_t top = 0; top < k; top += kRows) {
      const int64_t bottom = std::min(k, top + kRows);
      for (int64_t column = 0; column < round_up(width, kLanes<T>); ++column) {
        for (int64_t row = top; row < bottom; ++row) {
          out[row * kPanelWidth<T> + column] =
              column < width ? b[row * row_stride + (first + column) * column_stride] : 0;
        }
      }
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
