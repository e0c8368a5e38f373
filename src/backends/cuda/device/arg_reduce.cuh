// The position of each line's first extreme. The source defines `T` and `kCombiner`.
#include "backends/cuda/device/reduction.cuh"

namespace plait::cuda {

PLAIT_KERNEL(reduce, ReduceArguments, kThreads) {
  reduce_all<FirstEntry>(with.plan, [&](int64_t result) {
    return [&, first = with.in + offset_of(with.kept, result)](int64_t i) {
      return FirstEntry::of<kCombiner>(read<T>(first + offset_of(with.reduced, i)), i);
    };
  });
}

PLAIT_KERNEL(merge_partials, ReducePlan, kThreads) { merge_all<FirstEntry>(with); }

}  // namespace plait::cuda
