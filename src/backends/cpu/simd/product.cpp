// The matrix product's micro-kernel: a block of the result stays in registers along all of k.
#include <algorithm>

#include "backends/cpu/simd/fetcher.h"
#include "backends/cpu/simd/loops.h"
#include "core/arithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/product.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/epilogue-inl.h"
#include "backends/cpu/simd/pack-inl.h"
#include "backends/cpu/simd/pairs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

template <class T>
constexpr int64_t kMostDotColumns = std::max<int64_t>(kLanes<T> / 4, 1);

/// Finishes `totals`, whose rows are a panel apart, from `column` to the result's last.
template <class T>
HWY_NOINLINE void finish_partly(const ProductArgs<T>& args, const T* totals, Range rows,
                                int64_t column) {
  for_each_vector<T>({column, args.n}, [&](auto at) PLAIT_INLINE {
    for (int64_t row = rows.begin; row < rows.end; row += kBlockRows) {
      const int64_t used = rows.end - row;
      const T* first = totals + (row - rows.begin) * kPanelWidth<T> + at.column - column;
      Vector<T> values[kBlockRows];
      PLAIT_UNROLL
      for (int i = 0; i < kBlockRows; ++i) {
        values[i] = hn::Zero(Tag<T>());
        if (i >= used) continue;
        values[i] = hn::Load(Tag<T>(), first + i * kPanelWidth<T>);
        if (!args.earlier) continue;
        values[i] = hn::Add(values[i], at.load(args.earlier + (row + i) * args.earlier_row));
      }
      finish_rows(args, values, row, used, at);
    }
  });
}

template <class T, int rows, int vectors>
struct Totals {
  Vector<T> at[rows][vectors];

  // GCC builds a defaulted one for the baseline, where it cannot inline that of a NEON vector.
  HWY_INLINE Totals() {}  // NOLINT(modernize-use-equals-default)

  /// Calls `visit(total, offset)`, with its offset in a matrix whose rows are `stride` apart.
  template <class Visit>
  HWY_INLINE void for_each(int64_t stride, const Visit& visit) {
    PLAIT_UNROLL
    for (int i = 0; i < rows; ++i) {
      PLAIT_UNROLL
      for (int j = 0; j < vectors; ++j) visit(at[i][j], i * stride + j * kLanes<T>);
    }
  }

  HWY_INLINE void add(const T* from, int64_t stride) {
    for_each(stride, [&](Vector<T>& total, int64_t offset) PLAIT_INLINE {
      total = hn::Add(total, hn::LoadU(Tag<T>(), from + offset));
    });
  }

  HWY_INLINE void store(T* to, int64_t stride) {
    for_each(stride, [&](Vector<T>& total, int64_t offset)
                         PLAIT_INLINE { hn::StoreU(total, Tag<T>(), to + offset); });
  }

  HWY_INLINE void round_if([[maybe_unused]] bool rounds) {
    if constexpr (std::is_same_v<T, float>) {
      if (HWY_LIKELY(!rounds)) return;
      for_each(0,
               [&](Vector<T>& total, int64_t) PLAIT_INLINE { total = round_to_bfloat16(total); });
    }
  }

  HWY_INLINE void finish(const ProductArgs<T>& args, int64_t row, int64_t column) {
    const Tag<T> d;
    const int64_t corner = row * args.c_row + column;
    if (args.earlier) add(args.earlier + row * args.earlier_row + column, args.earlier_row);
    round_if(args.rounds_product);
    if (args.early_bias) add(args.early_bias + column, 0);
    if (args.centre) {
      for_each(0, [&, centres = args.centre + column](Vector<T>& total, int64_t offset)
                      PLAIT_INLINE { total = hn::Sub(total, hn::LoadU(d, centres + offset)); });
    }
    const bool scale_negates = args.subtracts && args.scale && !args.scales_columns && !args.bias;
    if (args.scale && args.scales_columns) {
      for_each(0, [&, scales = args.scale + column](Vector<T>& total, int64_t offset)
                      PLAIT_INLINE { total = hn::Mul(total, hn::LoadU(d, scales + offset)); });
    } else if (args.scale) {
      const Vector<T> scale = hn::Set(d, scale_negates ? -*args.scale : *args.scale);
      for_each(0, [&](Vector<T>& total, int64_t) PLAIT_INLINE { total = hn::Mul(total, scale); });
    }
    if (args.bias) add(args.bias + column, 0);
    round_if(args.rounds_biased);
    if (args.subtracts && !scale_negates) {
      for_each(0, [&](Vector<T>& total, int64_t) PLAIT_INLINE { total = hn::Neg(total); });
    }
    if (args.addend) add(args.addend + corner, args.c_row);
    round_if(args.rounds_sum);
    if (args.relu) {
      for_each(0, [&](Vector<T>& total, int64_t) PLAIT_INLINE { total = relu(total); });
      if (args.has_ceiling()) {
        const Vector<T> ceiling = hn::Set(d, args.ceiling);
        for_each(0,
                 [&](Vector<T>& total, int64_t) PLAIT_INLINE { total = capped(total, ceiling); });
      }
    }
    if (args.gate) {
      for_each(args.c_row, [&](Vector<T>& total, int64_t offset) PLAIT_INLINE {
        total = gate(hn::LoadU(d, args.gate + corner + offset), total);
      });
    }
    store(args.c + corner, args.c_row);
  }
};

constexpr int64_t kLeastDepthToFetch = 32;

/// One panel of b. If `packed` is set, the first block of rows copies the panel there.
template <class T>
struct Panel {
  const T* first;
  int64_t stride;
  int64_t column;
  T* packed;
  /// What to fetch at the next step of the sum, and how far that then moves.
  const char* fetched;
  int64_t fetch_step;
};

/// Walks along a block's rows of a, which has strides. Each pointer serves three rows, since an
/// address can have an index times one or two, and registers are short.
template <class T, int rows>
class StridedRows {
 public:
  HWY_INLINE StridedRows(const ProductArgs<T>& args, int64_t row)
      : row_(args.a_row), column_(args.a_column) {
    PLAIT_UNROLL
    for (int i = 0; i < kPointers; ++i) at_[i] = args.a + (row + 3 * i) * row_;
  }
  HWY_INLINE T operator[](int i) const { return at_[i / 3][i % 3 * row_]; }
  HWY_INLINE void advance() {
    PLAIT_UNROLL
    for (const T*& at : at_) {
      at += column_;
      // Or the compiler would make one pointer of them again.
      asm("" : "+r"(at));
    }
  }

 private:
  static constexpr int kPointers = (rows + 2) / 3;

  const T* at_[kPointers];
  int64_t row_;
  int64_t column_;
};

/// The same, where a has tables of offsets.
template <class T, int rows>
class TabledRows {
 public:
  HWY_INLINE TabledRows(const ProductArgs<T>& args, int64_t row) : column_(args.a_columns) {
    PLAIT_UNROLL
    for (int i = 0; i < rows; ++i) rows_[i] = args.a + args.a_rows[row + i];
  }
  HWY_INLINE T operator[](int i) const { return rows_[i][*column_]; }
  HWY_INLINE void advance() { ++column_; }

 private:
  const T* rows_[rows];
  const int64_t* column_;
};

template <class Left, class V>
HWY_INLINE V multiply_add(const Left& /*rows*/, V a, V b, V total) {
  return hn::MulAdd(a, b, total);
}

#if PLAIT_HAS_PAIRS
/// Strided rows whose elements, like those of b, are pairs of bfloat16.
template <class T, int rows>
struct PairedRows : StridedRows<T, rows> {
  HWY_INLINE PairedRows(const ProductArgs<T>& args, int64_t row)
      : StridedRows<T, rows>(args, row) {}
};

template <int rows, class V>
HWY_INLINE V multiply_add(const PairedRows<float, rows>& /*rows*/, V a, V b, V total) {
  return multiply_add_pairs(a, b, total);
}
#endif

/// The blocks of `rows` that fit from `row` to `end`. Gives the row after them.
template <class T, template <class, int> class Left, int rows, int vectors, bool packs = false>
HWY_NOINLINE int64_t multiply_blocks(const ProductArgs<T>& args, Panel<T>& panel, int64_t row,
                                     int64_t end) {
  const Tag<T> d;
  for (; row + rows <= end; row += rows) {
    if (args.ahead) args.ahead->fetch();
    Totals<T, rows, vectors> totals;
    totals.for_each(0, [&](Vector<T>& total, int64_t) PLAIT_INLINE { total = hn::Zero(d); });
    // These may come from memory, and have the whole sum's time to arrive. Those of a wide addend
    // that is read along its rows are asked for a few panels earlier.
    if (args.k >= kLeastDepthToFetch) {
      const T* far = (args.addend ? args.addend : args.c) + row * args.c_row + panel.column;
      if (args.addend && args.c_row >= kWideAddend && args.m <= 2 * kBlockRows) {
        far += 3 * kPanelWidth<T>;
      }
      PLAIT_UNROLL
      for (int i = 0; i < rows; ++i, far += args.c_row) {
        PLAIT_UNROLL
        for (int64_t at = 0; at < vectors * kLanes<T>; at += kAlignment / sizeof(T)) {
          __builtin_prefetch(far + at, 0, 2);
        }
      }
    }
    const int64_t b_row = panel.stride;
    Left<T, rows> a(args, row);
    const T* b = panel.first;
    T* packed = panel.packed;
    // Smaller blocks have no time to spare, and need so much of b that the processor fetches it.
    constexpr bool kFetches = !packs && rows >= 4 && vectors > 1;
    const char* fetched = panel.fetched;
    const int64_t fetch_step = panel.fetch_step;
    // Unrolled, the loop is also short enough for its end to be predicted.
    _Pragma("GCC unroll 4") for (int64_t k = args.k; k > 0; --k, a.advance(), b += b_row) {
      if constexpr (kFetches) {
        __builtin_prefetch(fetched, 0, 2);
        fetched += fetch_step;
      }
      Vector<T> right[vectors];
      PLAIT_UNROLL
      for (int j = 0; j < vectors; ++j) {
        right[j] = hn::LoadU(d, b + j * kLanes<T>);
        if constexpr (packs) hn::StoreU(right[j], d, packed + j * kLanes<T>);
      }
      if constexpr (packs) packed += kPanelWidth<T>;
      PLAIT_UNROLL
      for (int i = 0; i < rows; ++i) {
        const Vector<T> left = hn::Set(d, a[i]);
        PLAIT_UNROLL
        for (int j = 0; j < vectors; ++j) {
          totals.at[i][j] = multiply_add(a, left, right[j], totals.at[i][j]);
        }
      }
    }
    panel.fetched = fetched;
    if (panel.column + vectors * kLanes<T> <= args.n) {
      totals.finish(args, row, panel.column);
    } else {
      HWY_ALIGN T spilled[rows * kPanelWidth<T>];
      totals.store(spilled, kPanelWidth<T>);
      finish_partly(args, spilled, {row, row + rows}, panel.column);
    }
  }
  return row;
}

/// The rows from `row` on of a panel that is `vectors` wide or less.
template <class T, template <class, int> class Left, int vectors>
HWY_INLINE void multiply_panel(const ProductArgs<T>& args, Panel<T>& panel, int64_t row) {
  if constexpr (vectors > 1) {
    if (args.n - panel.column <= (vectors - 1) * kLanes<T>) {
      return multiply_panel<T, Left, vectors - 1>(args, panel, row);
    }
  }
  // Two FMA units with a latency of four need eight totals in flight.
  constexpr int kRows = vectors == 1 ? 8 : kBlockRows;
  const int64_t m = args.m;
  // Eight rows are left to two blocks of four, which is faster than six and two.
  const bool ends_in_eight = kRows == 6 && m - row >= 8 && (m - row) % 6 == 2;
  if (m - row >= kRows)
    row = multiply_blocks<T, Left, kRows, vectors>(args, panel, row, ends_in_eight ? m - 8 : m);
  if (m - row == 5) row = multiply_blocks<T, Left, 5, vectors>(args, panel, row, m);
  if (m - row >= 4) row = multiply_blocks<T, Left, 4, vectors>(args, panel, row, m);
  if (m - row == 3) row = multiply_blocks<T, Left, 3, vectors>(args, panel, row, m);
  if (m - row == 2) row = multiply_blocks<T, Left, 2, vectors>(args, panel, row, m);
  if (m - row == 1) multiply_blocks<T, Left, 1, vectors>(args, panel, row, m);
}

/// So few columns would leave most lanes idle. Dot products along the rows of `a` fill them.
template <class T>
void multiply_by_dots(const ProductArgs<T>& args) {
  const Tag<T> d;
  constexpr int kRows = 4;
  constexpr int64_t kHeight = 8 * kRows;
  HWY_ALIGN T columns[kMostDotColumns<T>][kProductDepth];
  HWY_ALIGN T totals[kHeight * kPanelWidth<T>];
  const int64_t whole = args.k / kLanes<T> * kLanes<T>;
  for (int64_t j = 0; j < args.n; ++j) {
    for (int64_t k = 0; k < args.k; ++k) columns[j][k] = args.b[k * args.b_row + j];
  }
  for (int64_t first = 0; first < args.m; first += kHeight) {
    const int64_t height = std::min(kHeight, args.m - first);
    for (int64_t row = 0; row < height; row += kRows) {
      const T* a[kRows];
      for (int i = 0; i < kRows; ++i) {
        a[i] = args.a + (first + std::min(row + i, height - 1)) * args.a_row;
        hn::Store(hn::Zero(d), d, totals + (row + i) * kPanelWidth<T>);
      }
      for (int64_t j = 0; j < args.n; ++j) {
        Vector<T> sums[kRows] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
        for (int64_t k = 0; k < whole; k += kLanes<T>) {
          const Vector<T> b = hn::Load(d, columns[j] + k);
          PLAIT_UNROLL
          for (int i = 0; i < kRows; ++i) sums[i] = hn::MulAdd(hn::LoadU(d, a[i] + k), b, sums[i]);
        }
        PLAIT_UNROLL
        for (int i = 0; i < kRows; ++i) {
          T sum = hn::GetLane(hn::SumOfLanes(d, sums[i]));
          for (int64_t k = whole; k < args.k; ++k) sum += a[i][k] * columns[j][k];
          totals[(row + i) * kPanelWidth<T> + j] = sum;
        }
      }
    }
    finish_partly(args, totals, {first, first + height}, 0);
  }
}

template <class T, template <class, int> class Left>
HWY_INLINE void multiply_panels(const ProductArgs<T>& args) {
  // The next panel is as large as this one, which each block of rows goes through once.
  const int64_t row_bytes = args.b_row * int64_t{sizeof(T)};
  const int64_t fetch_step =
      args.next_panel
          ? std::min(divide_up(row_bytes, std::max<int64_t>(divide_up(args.m, kBlockRows) - 1, 1)),
                     kAlignment)
          : 0;
  for (int64_t i = 0; i * kPanelWidth<T> < args.n; ++i) {
    Panel<T> panel{args.b + i * args.b_panel, args.b_row, i * kPanelWidth<T>};
    const bool is_last = panel.column + kPanelWidth<T> >= args.n;
    panel.fetched = reinterpret_cast<const char*>(!args.next_panel ? args.a
                                                  : is_last        ? args.next_panel
                                                                   : panel.first + args.b_panel);
    panel.fetch_step = fetch_step;
    int64_t row = 0;
    const int64_t width = std::min(args.n - panel.column, kPanelWidth<T>);
    const bool is_used_once = args.m <= kBlockRows && args.packed_panel == 0;
    if (args.packed && (!is_used_once || width % kLanes<T> != 0)) {
      panel.packed = args.packed + i * args.packed_panel;
      if (width == kPanelWidth<T> && args.m >= kBlockRows) {
        row = multiply_blocks<T, Left, kBlockRows, kPanelVectors, true>(args, panel, 0, kBlockRows);
      } else {
        pack(panel.first, panel.stride, 1, args.k, width, panel.packed);
      }
      panel.first = panel.packed;
      panel.stride = kPanelWidth<T>;
    }
    multiply_panel<T, Left, kPanelVectors>(args, panel, row);
  }
}

template <class T>
void multiply(const ProductArgs<T>& args) {
  if (args.a_rows && args.a_columns) return multiply_panels<T, TabledRows>(args);
  if (args.n <= kMostDotColumns<T> && args.a_column == 1 && args.k >= 4 * kLanes<T> &&
      args.k <= kProductDepth) {
    if (args.packed) pack(args.b, args.b_row, 1, args.k, args.n, args.packed);
    return multiply_by_dots(args);
  }
  multiply_panels<T, StridedRows>(args);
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

#if PLAIT_HAS_PAIRS
void multiply_pairs(const ProductArgs<float>& args) { multiply_panels<float, PairedRows>(args); }
#endif

void fill(SimdLoops& table) {
#if PLAIT_HAS_PAIRS
  if (__builtin_cpu_supports("avx512bf16")) table.pairs = {multiply_pairs, pair_columns, pair_rows};
#endif
  table.spin = spin;
  table.product32 = {kLanes<float>, kPanelWidth<float>, multiply<float>, pack<float>};
  table.product64 = {kLanes<double>, kPanelWidth<double>, multiply<double>, pack<double>};
  table.round_rows = round_rows;
}

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {
HWY_EXPORT(fill);
void fill_product(SimdLoops& table) { HWY_DYNAMIC_DISPATCH(fill)(table); }
}  // namespace plait::cpu
#endif
