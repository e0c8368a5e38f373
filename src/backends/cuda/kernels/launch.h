// From layouts to the arguments and the grids that several families share.
#pragma once

#include <algorithm>
#include <cstring>

#include "backends/cuda/kernels/kernels.h"
#include "core/window.h"

namespace plait::cuda {

static_assert(kMostAxes == kMaxRank);

/// Kernels loop over their work, so a grid need never be larger than fills any GPU many times.
inline constexpr int64_t kMostBlocks = 1 << 16;
inline Grid grid_of(int64_t blocks, int threads = kThreads) {
  return {std::min(blocks, kMostBlocks), threads};
}
inline Grid grid_for_each(int64_t count) { return grid_of(divide_up(count, kThreads)); }

/// The least power of two that is `count` or more, within a block.
int threads_for(int64_t count);

/// Takes the next piece of a kernel's scratch space, of which `used` bytes are taken.
inline int64_t take_scratch(int64_t& used, int64_t bytes) {
  return std::exchange(used, used + round_up(bytes, kDeviceAlignment));
}

/// Some of a layout's axes, the outermost first. Those that step as one are joined.
Axes axes_of(const Layout& layout, const Ints& axes);
int64_t count_of(const Axes& axes);
Lines lines_of(const Layout& layout);
WindowGeometry geometry_of(const Sliding& sliding);

/// A walk over `sizes`, in which `stride(operand, axis)` gives each operand's step in bytes.
template <int kOperands, class Stride>
MapArguments<kOperands> map_over(const Ints& sizes, size_t operands, const Stride& stride) {
  MapArguments<kOperands> map{product(sizes)};
  const auto used = std::span(map.operands).first(operands);
  for (int axis = sizes.size() - 1; axis >= 0; --axis) {
    if (sizes[axis] == 1) continue;
    const int64_t last = map.rank - 1;
    bool joins = last >= 0;
    for (size_t i = 0; i < operands && joins; ++i) {
      joins = stride(i, axis) == used[i].strides[last] * map.sizes[last];
    }
    if (joins) {
      map.sizes[last] *= sizes[axis];
      continue;
    }
    for (size_t i = 0; i < operands; ++i) used[i].strides[map.rank] = stride(i, axis);
    map.sizes[map.rank++] = sizes[axis];
  }
  return map;
}

/// A lane's total loses digits as it grows, so it is never left more elements than this.
inline constexpr int64_t kMostOfLane = 256;
/// The most blocks of a fused loop whose totals one thread combines.
inline constexpr int64_t kMostPartials = 256;

/// The one or two launches of a kernel that is made of `reduce_all`.
class Reduction {
 public:
  /// `is_length_inner` is whether the elements of one result are neighbours in memory.
  Reduction(Module& module, const char* name, int64_t results, int64_t length,
            bool is_length_inner);

  int64_t scratch_bytes() const;

  template <class Arguments>
  void operator()(Arguments arguments, std::byte* out, std::byte* scratch) const {
    arguments.plan = bound(first_, out, scratch);
    reduce_(grid_for(first_), arguments);
    if (first_.splits > 1) merge_(grid_for(second_), bound(second_, out, scratch));
  }

 private:
  static Grid grid_for(const ReducePlan& plan);
  static ReducePlan bound(ReducePlan plan, std::byte* out, std::byte* scratch);

  Module::Function reduce_;
  Module::Function merge_;
  ReducePlan first_;
  ReducePlan second_;
};

/// Enough blocks to occupy a large GPU. It is the same for all, so that the order of sums is too.
inline constexpr int64_t kBlocksToFill = 256;

}  // namespace plait::cuda
