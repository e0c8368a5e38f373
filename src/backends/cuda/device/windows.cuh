// The kernels of `Slide`. Each thread gathers one result, so none meet. The source defines `T` and
// `kAxes`.
#include "backends/cuda/device/reduction.cuh"
#include "backends/cuda/device/window_places.cuh"

namespace plait::cuda {

/// Makes values. `step(total, pixel, tap, channel)` is called for each tap that is in the image.
template <class Step>
void make_values(const WindowArguments& with, T start, const Step& step) {
  const WindowGeometry& window = with.window;
  for_each_index(with.plan.results, [&](int64_t result) {
    int64_t position = result;
    const int64_t channel = peel(position, window.channels);
    const Place corner = corner_of(window, position);
    T total = start;
#pragma unroll 1
    for (int64_t tap = 0; tap < window.taps; ++tap) {
      const int64_t element = covered(window, corner, reach_of(window, tap, channel));
      if (element >= 0) total = step(total, read<T>(with.in[0], element), tap, channel);
    }
    write(with.plan.out, result, total);
  });
}

/// Makes images: the sum of `term(element, position, tap, channel)` over all that cover an element.
template <class Term>
void make_images(const WindowArguments& with, const Term& term) {
  const WindowGeometry& window = with.window;
  for_each_index(with.plan.results, [&](int64_t element) {
    int64_t pixel = element;
    const int64_t channel = peel(pixel, window.channels);
    const Place point = point_of(window, pixel);
    T total = 0;
#pragma unroll 1
    for (int64_t tap = 0; tap < window.taps; ++tap) {
      const int64_t position = covering(window, point, reach_of(window, tap, channel));
      if (position >= 0) total += term(element, position, tap, channel);
    }
    write(with.plan.out, element, total);
  });
}

PLAIT_KERNEL(unfold, WindowArguments, kThreads) {
  const WindowGeometry& window = with.window;
  for_each_index(with.plan.results, [&](int64_t result) {
    int64_t position = result;
    const int64_t channel = peel(position, window.channels);
    const int64_t tap = peel(position, window.taps);
    const int64_t element =
        covered(window, corner_of(window, position), reach_of(window, tap, channel));
    write(with.plan.out, result, element < 0 ? T{0} : read<T>(with.in[0], element));
  });
}

PLAIT_KERNEL(fold, WindowArguments, kThreads) {
  make_images(with, [&](int64_t /*element*/, int64_t position, int64_t tap, int64_t channel) {
    return read<T>(with.in[0],
                   (position * with.window.taps + tap) * with.window.channels + channel);
  });
}

PLAIT_KERNEL(window_max, WindowArguments, kThreads) {
  make_values(with, identity<Combiner::Max, T>(),
              [](T total, T pixel, int64_t /*tap*/, int64_t /*channel*/) {
                return apply<Opcode::Maximum>(total, pixel);
              });
}

PLAIT_KERNEL(window_route, WindowArguments, kThreads) {
  const WindowGeometry& window = with.window;
  make_images(with, [&](int64_t element, int64_t position, int64_t tap, int64_t channel) {
    const int64_t value = position * window.channels + channel;
    const auto is_maximum = [&, maximum = read<T>(with.in[1], value)](int64_t candidate) {
      const T pixel = read<T>(with.in[0], candidate);
      return pixel == maximum || is_nan(pixel);
    };
    if (!is_maximum(element)) return T{0};
    const Place corner = corner_of(window, position);
#pragma unroll 1
    for (int64_t earlier = 0; earlier < tap; ++earlier) {
      const int64_t other = covered(window, corner, reach_of(window, earlier, channel));
      if (other >= 0 && is_maximum(other)) return T{0};
    }
    return read<T>(with.in[2], value);
  });
}

PLAIT_KERNEL(window_dot, WindowArguments, kThreads) {
  make_values(with, 0, [&](T total, T pixel, int64_t tap, int64_t channel) {
    return fma(pixel, read<T>(with.in[1], tap * with.window.channels + channel), total);
  });
}

PLAIT_KERNEL(window_spread, WindowArguments, kThreads) {
  const int64_t channels = with.window.channels;
  make_images(with, [&](int64_t /*element*/, int64_t position, int64_t tap, int64_t channel) {
    return read<T>(with.in[0], position * channels + channel) *
           read<T>(with.in[1], tap * channels + channel);
  });
}

PLAIT_KERNEL(window_filter, WindowArguments, kThreads) {
  const WindowGeometry& window = with.window;
  reduce_all<Total<Combiner::Sum, T>>(with.plan, [&](int64_t tap) {
    const int64_t channel = peel(tap, window.channels);
    return [&, reach = reach_of(window, tap, channel)](int64_t position) {
      const int64_t element = covered(window, corner_of(window, position), reach);
      if (element < 0) return T{0};
      return read<T>(with.in[0], element) *
             read<T>(with.in[1], position * window.channels + reach.index);
    };
  });
}

PLAIT_KERNEL(merge_partials, ReducePlan, kThreads) { merge_all<Total<Combiner::Sum, T>>(with); }

}  // namespace plait::cuda
