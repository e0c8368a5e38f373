// Kernels that take one line of the last axis at a time: argmin, argmax, argsort, running totals.
#include <algorithm>
#include <numeric>

#include "backends/cpu/kernels/kernels.h"
#include "core/dispatch.h"
#include "core/interrupt.h"
#include "core/loop_nest.h"
#include "core/scalar_ops.h"
#include "core/thread_pool.h"

namespace plait::cpu {
namespace {

template <class T>
struct Line {
  const T* data;
  int64_t stride;
  int64_t size;
  StopCheck* stop;
  T operator[](int64_t i) const { return data[i * stride]; }
};

/// `visit(line, out)` writes `results` elements of type `Out` for each line.
template <class T, class Out>
Kernel for_each_line(const Layout& in, int64_t results, double nanoseconds_per_element, int workers,
                     void (*visit)(Line<T>, Out*)) {
  const Layout out = [&] {
    Ints sizes = in.sizes;
    sizes.back() = results;
    return Layout::contiguous(dtype_of<Out>(), sizes);
  }();
  LoopNest lines;
  for (int axis = 0; axis + 1 < in.rank(); ++axis) {
    lines.add({in.sizes[axis], {byte_stride(in, axis), byte_stride(out, axis)}});
  }
  // No more parts than lines, so that the calling thread, which alone hears interrupts, has one.
  const int parts = parts_for(static_cast<double>(in.count()) * nanoseconds_per_element,
                              static_cast<int>(std::clamp<int64_t>(lines.count(), 1, workers)));
  return {[=, stride = in.strides.back(), size = in.sizes.back()](Operands operands, std::byte*) {
    run_parts(parts, [&](int part) {
      StopCheck stop;
      lines.for_each({operands[0], operands[1]}, share(lines.count(), part, parts),
                     [&](const LoopNest::Pointers& at) {
                       visit({reinterpret_cast<const T*>(at[0]), stride, size, &stop},
                             reinterpret_cast<Out*>(at[1]));
                     });
    });
  }};
}

template <bool greatest, class T>
void find_extreme(Line<T> line, int64_t* out) {
  int64_t best = 0;
  T extreme = line[0];
  for (int64_t i = 1; i < line.size && !is_nan(extreme); ++i) {
    if (!(greatest ? line[i] <= extreme : line[i] >= extreme)) {
      best = i;
      extreme = line[i];
    }
  }
  *out = best;
}

template <class T>
void sort_indices(Line<T> line, int64_t* out) {
  const auto before = [](T a, T b) { return a < b || (is_nan(b) && !is_nan(a)); };
  std::iota(out, out + line.size, 0);
  // Ties go by position, which is stable without the memory that std::stable_sort would take.
  const auto in_order = [&](int64_t i, int64_t j) {
    return before(line[i], line[j]) || (i < j && !before(line[j], line[i]));
  };
  // Counting the comparisons costs a little, so only a line that may take long pays for it.
  constexpr int64_t kLongLine = int64_t{1} << 19;
  constexpr int64_t kComparisonsOfElement = 16;
  if (line.size < kLongLine) {
    std::sort(out, out + line.size, in_order);
    return line.stop->after(line.size * kComparisonsOfElement);
  }
  std::sort(out, out + line.size, [&](int64_t i, int64_t j) {
    line.stop->after(1);
    return in_order(i, j);
  });
}

template <Combiner combiner, class T>
void run_totals(Line<T> line, T* out) {
  // A float total would round each term to its own last digit.
  using Wide = std::conditional_t<combiner == Combiner::Sum && std::is_same_v<T, float>, double, T>;
  Wide total = identity<combiner, Wide>();
  for (int64_t i = 0; i < line.size; ++i) {
    total = apply<opcode_of(combiner), Wide>(total, line[i]);
    out[i] = static_cast<T>(total);
  }
}

}  // namespace

Kernel prepare_arg_reduce(Combiner combiner, const Layout& in, int workers) {
  return dispatch_arithmetic(in.dtype, [&]<class T>() {
    return for_each_line<T, int64_t>(
        in, 1, 0.5, workers,
        combiner == Combiner::Max ? find_extreme<true, T> : find_extreme<false, T>);
  });
}

Kernel prepare_argsort(const Layout& in, int workers) {
  return dispatch_arithmetic(in.dtype, [&]<class T>() {
    return for_each_line<T, int64_t>(in, in.sizes.back(), 30, workers, sort_indices<T>);
  });
}

Kernel prepare_cumulative(Combiner combiner, const Layout& in, int workers) {
  return dispatch_combiner(combiner, in.dtype, [&]<Combiner kind, class T>() {
    return for_each_line<T, T>(in, in.sizes.back(), 1, workers, run_totals<kind, T>);
  });
}

}  // namespace plait::cpu
