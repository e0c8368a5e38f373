// Totals over any axes. The source defines `T` and `kCombiner`.
#include "backends/cuda/device/reduction.cuh"

namespace plait::cuda {

using Reducer = Total<kCombiner, T>;

PLAIT_KERNEL(reduce, ReduceArguments, kThreads) {
  reduce_all<Reducer>(with.plan, [&](int64_t result) {
    return [&, first = with.in + offset_of(with.kept, result)](int64_t i) {
      return read<T>(first + offset_of(with.reduced, i));
    };
  });
}

PLAIT_KERNEL(merge_partials, ReducePlan, kThreads) { merge_all<Reducer>(with); }

}  // namespace plait::cuda
