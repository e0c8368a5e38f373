// The position of each line's first extreme. The source defines `T` and `kCombiner`.
#include "backends/cuda/device/reduction.cuh"

namespace plait::cuda {

struct FirstEntry {
  using State = SortEntry;
  static SortEntry empty() { return {~0ULL, std::numeric_limits<int64_t>::max()}; }
  static SortEntry merge(SortEntry a, SortEntry b) { return a < b ? a : b; }
  static int64_t finish(SortEntry first) { return first.position; }
};

PLAIT_KERNEL(reduce, ReduceArguments, kThreads) {
  reduce_all<FirstEntry>(with.plan, [&](int64_t result) {
    return [&, first = with.in + offset_of(with.kept, result)](int64_t i) {
      const T value = read<T>(first + offset_of(with.reduced, i));
      // NaN is the extreme of either kind.
      const bool is_reversed = kCombiner == Combiner::Max || is_nan(value);
      return SortEntry{is_reversed ? ~key_of(value) : key_of(value), i};
    };
  });
}

PLAIT_KERNEL(merge_partials, ReducePlan, kThreads) { merge_all<FirstEntry>(with); }

}  // namespace plait::cuda
