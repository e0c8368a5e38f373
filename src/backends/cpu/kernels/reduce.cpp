// Runs a reduction over any axes, walking the input in the order of its memory.
#include <algorithm>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/wide_totals.h"
#include "backends/cpu/simd/loops.h"
#include "core/allocator.h"
#include "core/dispatch.h"
#include "core/loop_nest.h"
#include "core/scalar_ops.h"
#include "core/thread_pool.h"

namespace plait::cpu {
namespace {

using Loop = LoopNest::Loop;
constexpr int kIn = 0;
constexpr int kOut = 1;

bool is_reduced(const Loop& loop) { return loop.strides[kOut] == 0; }

LoopNest nest_by_input_stride(const Layout& in, const Ints& axes) {
  std::vector<Loop> loops(in.rank());
  int64_t out_stride = size_of(in.dtype);
  for (int axis = in.rank() - 1; axis >= 0; --axis) {
    loops[axis] = {in.sizes[axis], {byte_stride(in, axis), axes.contains(axis) ? 0 : out_stride}};
    if (!axes.contains(axis)) out_stride *= in.sizes[axis];
  }
  std::stable_sort(loops.begin(), loops.end(), [](const Loop& a, const Loop& b) {
    return std::abs(a.strides[kIn]) > std::abs(b.strides[kIn]);
  });
  LoopNest nest;
  for (const Loop& loop : loops) nest.add(loop);
  return nest;
}

class Reduction {
 public:
  Reduction(Combiner combiner, const Layout& in, const Ints& axes, int workers)
      : combiner_(combiner), dtype_(in.dtype), outer_(nest_by_input_stride(in, axes)) {
    for (int axis = 0; axis < in.rank(); ++axis)
      results_ *= axes.contains(axis) ? 1 : in.sizes[axis];
    empty_ = in.sizes.contains(0);
    columns_ = outer_.pop();
    rows_ = outer_.pop();
    if (combiner == Combiner::Sum && dtype_ == DType::Float32 && !empty_) split_off_repeats();
    const int64_t width = size_of(dtype_);
    const bool suits_vectors =
        columns_.strides[kIn] == width &&
        (is_reduced(columns_) ? columns_.size >= 8
                              : columns_.strides[kOut] == width && is_reduced(rows_));
    if (suits_vectors) loop_ = active_loops().reduce[index_of(combiner)][index_of(dtype_)];
    if (loop_ == nullptr) loop_ = portable_reduce(combiner, dtype_);

    constexpr double kNanosecondsPerElement = 0.15;
    parts_ = parts_for(static_cast<double>(in.count()) * kNanosecondsPerElement, workers);
    // Parts that could meet in the output each total into scratch space of their own.
    separate_ = parts_ > 1 &&
                (is_long() || outer_.depth() > 0 || is_reduced(splits_rows() ? rows_ : columns_));
    if (separate_ && results_ * parts_ * 4 > in.count()) {
      parts_ = 1;
      separate_ = false;
    }
  }

  int64_t scratch_bytes() const { return wide_offset(parts_); }

  void operator()(Operands operands, std::byte* scratch) const {
    fill_identity(combiner_, dtype_, operands[kOut], results_);
    if (empty_) return;
    run_parts(parts_, [&](int part) {
      std::byte* out = operands[kOut];
      if (separate_ && part > 0) {
        out = scratch + (part - 1) * part_bytes();
        fill_identity(combiner_, dtype_, out, results_);
      }
      if (is_long()) return run_long_part({operands[kIn], out}, part, scratch + wide_offset(part));
      run_part({operands[kIn], out}, part, parts_);
    });
    if (separate_) {
      portable_reduce(combiner_, dtype_)(
          {parts_ - 1, results_, scratch, part_bytes() / size_of(dtype_), 1, operands[kOut], 0, 1});
    }
  }

 private:
  int64_t part_bytes() const { return round_up(results_ * size_of(dtype_), kAlignment); }
  /// The kernel that made a few wide rows shared out their columns, which are still in its caches.
  bool splits_rows() const {
    constexpr int64_t kFewRows = 96;
    const bool has_few_wide_rows = is_reduced(rows_) && !is_reduced(columns_) &&
                                   rows_.size <= std::min(kFewRows, columns_.size);
    return rows_.size >= parts_ && !has_few_wide_rows;
  }

  bool is_long() const { return repeats_.depth() > 0; }

  int64_t wide_offset(int part) const {
    const int64_t each = is_long() ? round_up(WideTotals::bytes_for(results_), kAlignment) : 0;
    return (separate_ ? (parts_ - 1) * part_bytes() : 0) + part * each;
  }

  /// The inner two loops total in doubles, but each iteration of a reduced outer loop rounds the
  /// results. If those iterations are many, they go outermost, where they can be counted.
  void split_off_repeats() {
    std::vector<Loop> loops;
    for (LoopNest rest = outer_; rest.depth() > 0;) loops.insert(loops.begin(), rest.pop());
    LoopNest reduced;
    LoopNest kept;
    for (const Loop& loop : loops) (is_reduced(loop) ? reduced : kept).add(loop);
    if (reduced.count() <= WideTotals::kRun) return;
    repeats_ = reduced;
    outer_ = kept;
  }

  void run_long_part(const LoopNest::Pointers& start, int part, std::byte* scratch) const {
    const WideTotals wide(scratch, results_);
    wide.clear();
    int64_t done = 0;
    repeats_.for_each(start, share(repeats_.count(), part, parts_),
                      [&](const LoopNest::Pointers& at) {
                        run_part(at, 0, 1);
                        if (++done % WideTotals::kRun == 0) wide.take_from(start[kOut]);
                      });
    wide.add_to(start[kOut]);
  }

  void run_part(LoopNest::Pointers start, int part, int parts) const {
    Range iterations{0, outer_.count()};
    Range rows{0, rows_.size};
    Range columns{0, columns_.size};
    if (parts > 1) {
      Range& split = iterations.size() >= parts ? iterations : splits_rows() ? rows : columns;
      split =
          share(split.size(), part, parts, &split == &columns ? kAlignment / size_of(dtype_) : 1);
    }
    LoopNest::advance(start, rows_.strides, rows.begin);
    LoopNest::advance(start, columns_.strides, columns.begin);
    const int64_t width = size_of(dtype_);
    outer_.for_each(start, iterations, [&](const LoopNest::Pointers& at) {
      loop_({rows.size(), columns.size(), at[kIn], rows_.strides[kIn] / width,
             columns_.strides[kIn] / width, at[kOut], rows_.strides[kOut] / width,
             columns_.strides[kOut] / width});
    });
  }

  Combiner combiner_;
  DType dtype_;
  ReduceLoop loop_ = nullptr;
  int64_t results_ = 1;
  int parts_ = 1;
  bool empty_ = false;
  bool separate_ = false;
  Loop rows_;
  Loop columns_;
  LoopNest outer_;
  /// Empty but in a long float32 sum.
  LoopNest repeats_;
};

}  // namespace

void fill_identity(Combiner combiner, DType dtype, std::byte* out, int64_t count) {
  dispatch_combiner(combiner, dtype, [&]<Combiner kind, class T>() {
    std::fill_n(reinterpret_cast<T*>(out), count, identity<kind, T>());
  });
}

Kernel prepare_reduce(Combiner combiner, const Layout& in, const Ints& axes, int workers) {
  const Reduction reduction(combiner, in, axes, workers);
  return {reduction, reduction.scratch_bytes()};
}

}  // namespace plait::cpu
