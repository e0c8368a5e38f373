// Vector loops for sums, minima and maxima of floats, along rows and along columns.
#include <algorithm>
#include <utility>

#include "backends/cpu/simd/loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/reduce.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vector-inl.h"
#include "core/dispatch.h"
#include "core/scalar_ops.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

/// Independent totals, enough to hide the latency of an addition.
constexpr int kChains = 4;
/// The most terms that one lane adds before its total moves to a double, which keeps a long sum of
/// floats as accurate as a short one.
constexpr int64_t kRun = 128;

template <Combiner combiner, class V>
HWY_INLINE V combine(V a, V b) {
  if constexpr (combiner == Combiner::Sum) return hn::Add(a, b);
  if constexpr (combiner == Combiner::Min) return minimum(a, b);
  return maximum(a, b);
}

template <Combiner combiner, class T>
HWY_INLINE T reduce_run(const T* in, int64_t count) {
  const Tag<T> d;
  const Vector<T> neutral = hn::Set(d, identity<combiner, T>());
  Vector<T> totals[kChains] = {neutral, neutral, neutral, neutral};
  // The processor's minimum and maximum may lose a NaN, so those are looked for apart.
  auto are_numbers = hn::Eq(neutral, neutral);
  const auto join = [](Vector<T> a, Vector<T> b) PLAIT_INLINE {
    if constexpr (combiner == Combiner::Sum) return hn::Add(a, b);
    return combiner == Combiner::Min ? hn::Min(a, b) : hn::Max(a, b);
  };
  const auto add = [&](Vector<T>& total, Vector<T> more) PLAIT_INLINE {
    total = join(total, more);
    if constexpr (combiner != Combiner::Sum) are_numbers = hn::And(are_numbers, hn::Eq(more, more));
  };
  for (; count >= kChains * kLanes<T>; count -= kChains * kLanes<T>) {
    PLAIT_UNROLL
    for (Vector<T>& total : totals) add(total, hn::LoadU(d, std::exchange(in, in + kLanes<T>)));
  }
  for (; count >= kLanes<T>; count -= kLanes<T>, in += kLanes<T>) add(totals[0], hn::LoadU(d, in));
  if (count > 0)
    add(totals[1], hn::IfThenElse(hn::FirstN(d, count), load_first(d, in, count), neutral));
  const Vector<T> lanes = join(join(totals[0], totals[1]), join(totals[2], totals[3]));
  if constexpr (combiner == Combiner::Sum) return hn::GetLane(hn::SumOfLanes(d, lanes));
  if (!hn::AllTrue(d, are_numbers)) return std::numeric_limits<T>::quiet_NaN();
  return hn::GetLane(combiner == Combiner::Min ? hn::MinOfLanes(d, lanes)
                                               : hn::MaxOfLanes(d, lanes));
}

template <Combiner combiner, class T>
void reduce_rows(const ReduceArgs& args, const T* in, T* out) {
  constexpr int64_t kBlock = kRun * kChains * kLanes<T>;
  double total = 0;
  for (int64_t row = 0; row < args.rows; ++row) {
    if (row == 0 || args.out_row != 0) total = out[row * args.out_row];
    for (int64_t first = 0; first < args.columns; first += kBlock) {
      const int64_t count = std::min(kBlock, args.columns - first);
      const T part = reduce_run<combiner>(in + row * args.in_row + first, count);
      total = apply<opcode_of(combiner), double>(total, part);
    }
    out[row * args.out_row] = static_cast<T>(total);
  }
}

/// Writes the total of each column of a block. `out` must have room for whole vectors.
template <Combiner combiner, class T>
HWY_INLINE void total_columns(const T* in, int64_t stride, int64_t rows, int64_t columns, T* out) {
  const Tag<T> d;
  const Vector<T> neutral = hn::Set(d, identity<combiner, T>());
  int64_t column = 0;
  for (; column + kChains * kLanes<T> <= columns; column += kChains * kLanes<T>) {
    Vector<T> totals[kChains] = {neutral, neutral, neutral, neutral};
    for (int64_t row = 0; row < rows; ++row) {
      for (int i = 0; i < kChains; ++i) {
        const T* at = in + row * stride + column + i * kLanes<T>;
        totals[i] = combine<combiner>(totals[i], hn::LoadU(d, at));
      }
    }
    for (int i = 0; i < kChains; ++i) hn::Store(totals[i], d, out + column + i * kLanes<T>);
  }
  for (; column < columns; column += kLanes<T>) {
    const int64_t count = columns - column;
    Vector<T> total = neutral;
    for (int64_t row = 0; row < rows; ++row) {
      const T* at = in + row * stride + column;
      total =
          combine<combiner>(total, count < kLanes<T> ? load_first(d, at, count) : hn::LoadU(d, at));
    }
    hn::Store(total, d, out + column);
  }
}

template <Combiner combiner, class T>
void reduce_columns(const ReduceArgs& args, const T* in, T* out) {
  constexpr int64_t kWidth = 512;
  HWY_ALIGN T parts[kWidth];
  double totals[kWidth];
  for (int64_t first = 0; first < args.columns; first += kWidth) {
    const int64_t width = std::min(kWidth, args.columns - first);
    for (int64_t i = 0; i < width; ++i) totals[i] = out[first + i];
    for (int64_t row = 0; row < args.rows; row += kRun) {
      total_columns<combiner>(in + row * args.in_row + first, args.in_row,
                              std::min(kRun, args.rows - row), width, parts);
      for (int64_t i = 0; i < width; ++i) {
        totals[i] = apply<opcode_of(combiner), double>(totals[i], parts[i]);
      }
    }
    for (int64_t i = 0; i < width; ++i) out[first + i] = static_cast<T>(totals[i]);
  }
}

template <Combiner combiner, class T>
void reduce_loop(const ReduceArgs& args) {
  const auto* in = reinterpret_cast<const T*>(args.in);
  auto* out = reinterpret_cast<T*>(args.out);
  if (args.out_column == 0) {
    reduce_rows<combiner>(args, in, out);
  } else {
    reduce_columns<combiner>(args, in, out);
  }
}

template <class T, Combiner... combiner>
void add_loops(SimdLoops& table) {
  ((table.reduce[index_of(combiner)][index_of(dtype_of<T>())] = reduce_loop<combiner, T>), ...);
}

void fill(SimdLoops& table) {
  add_loops<float, Combiner::Sum, Combiner::Min, Combiner::Max>(table);
  add_loops<double, Combiner::Sum, Combiner::Min, Combiner::Max>(table);
}

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {
HWY_EXPORT(fill);
void fill_reduce(SimdLoops& table) { HWY_DYNAMIC_DISPATCH(fill)(table); }
}  // namespace plait::cpu
#endif
