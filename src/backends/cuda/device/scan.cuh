// Running totals along lines. The source defines `T` and `kCombiner`.
#include "backends/cuda/device/reduction.cuh"

namespace plait::cuda {

template <Combiner combiner, class Element>
struct Running {
  using Type = Element;
};
/// A float total would round each term to its own last digit.
template <>
struct Running<Combiner::Sum, float> {
  using Type = double;
};

/// Each lane has a piece of a line. It totals that, and then runs through it from the total of the
/// pieces before.
PLAIT_KERNEL(scan, ScanArguments, kThreads) {
  using Wide = Running<kCombiner, T>::Type;
  using Reducer = Total<kCombiner, Wide>;
  __shared__ Wide totals[kThreads];
  const Lines& in = with.in;
  const int lane = threadIdx.x % with.lanes;
  const int lines_in_block = kThreads / with.lanes;
  const int64_t piece = divide_up(in.length, with.lanes);

  for_each_block(divide_up(in.count, lines_in_block), [&](int64_t block) {
    const int64_t line = block * lines_in_block + threadIdx.x / with.lanes;
    const std::byte* first = in.data + offset_of(in.starts, line);
    const int64_t end = line < in.count ? least((lane + 1) * piece, in.length) : 0;
    Wide total = Reducer::empty();
    if (lane + 1 < with.lanes) {
      for (int64_t i = lane * piece; i < end; ++i)
        total = Reducer::merge(total, read<T>(first + i * in.stride));
    }
    totals[threadIdx.x] = total;
    __syncthreads();
    total = Reducer::empty();
    for (int before = lane; before > 0; --before)
      total = Reducer::merge(total, totals[threadIdx.x - before]);
    for (int64_t i = lane * piece; i < end; ++i) {
      total = Reducer::merge(total, read<T>(first + i * in.stride));
      write(with.out, line * in.length + i, static_cast<T>(total));
    }
    __syncthreads();
  });
}

}  // namespace plait::cuda
