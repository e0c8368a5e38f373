#include "backends/cuda/kernels/launch.h"

#include <bit>

#include "core/fail.h"

namespace plait::cuda {
namespace {

/// Fewer would not pay for the rounds that merge the lanes.
constexpr int64_t kElementsOfLane = 8;

ReducePlan plan_unsplit(int64_t results, int64_t length, bool is_length_inner) {
  int lanes = threads_for(divide_up(length, kElementsOfLane));
  // A warp then reads adjacent results, and the lanes are what is left of the block.
  if (!is_length_inner)
    lanes = std::min(lanes, kThreads / std::min(threads_for(results), kWarpSize));
  return {results, length, lanes, int{is_length_inner}, 1};
}

}  // namespace

int threads_for(int64_t count) {
  return static_cast<int>(
      std::bit_ceil(static_cast<uint64_t>(std::clamp<int64_t>(count, 1, kThreads))));
}

Axes axes_of(const Layout& layout, const Ints& axes) {
  Ints sizes;
  for (const int64_t axis : axes) sizes.push_back(layout.sizes[axis]);
  const auto map = map_over<1>(sizes, 1, [&](size_t /*operand*/, int i) {
    return byte_stride(layout, static_cast<int>(axes[i]));
  });
  Axes joined{map.rank};
  std::ranges::copy(map.sizes, joined.sizes);
  std::ranges::copy(map.operands[0].strides, joined.strides);
  return joined;
}

int64_t count_of(const Axes& axes) { return product(Ints(axes.sizes, axes.sizes + axes.rank)); }

Lines lines_of(const Layout& layout) {
  const int last = layout.rank() - 1;
  const Axes starts = axes_of(layout, Ints::range(0, last));
  return {nullptr, starts, count_of(starts), layout.sizes[last], byte_stride(layout, last)};
}

WindowGeometry geometry_of(const Sliding& sliding) {
  const auto& [taps, strides, dilations] = sliding.window;
  WindowGeometry geometry{
      {}, sliding.image[0], sliding.image.back(), product(sliding.positions), product(taps)};
  for (int i = 0; i < taps.size(); ++i) {
    // Kernels add up to three of these in 32 bits.
    const auto narrow = [](int64_t pixels) {
      constexpr int64_t kMost = int64_t{1} << 29;
      if (std::abs(pixels) > kMost) {
        fail("on a GPU a window can reach over {} pixels of an axis, not {}.", kMost, pixels);
      }
      return static_cast<int>(pixels);
    };
    // A step that is never taken may be of any length.
    const int64_t stride = sliding.positions[i] > 1 ? strides[i] : 1;
    const int64_t dilation = taps[i] > 1 ? dilations[i] : 1;
    narrow(checked_multiply(sliding.positions[i], stride));
    narrow(checked_multiply(taps[i], dilation));
    geometry.axes[i] = {narrow(sliding.image[i + 1]),
                        narrow(sliding.positions[i]),
                        narrow(taps[i]),
                        narrow(stride),
                        narrow(dilation),
                        narrow(sliding.before[i])};
  }
  return geometry;
}

Reduction::Reduction(Module& module, const char* name, int64_t results, int64_t length,
                     bool is_length_inner)
    : reduce_(module.function(name)),
      merge_(module.function("merge_partials")),
      first_(plan_unsplit(results, length, is_length_inner)) {
  // A second launch costs about as much as this many elements in each lane.
  constexpr int64_t kElementsOfSplit = 32;
  const int64_t of_lane = divide_up(length, first_.lanes);
  const int64_t to_fill = 4 * kBlocksToFill / std::max<int64_t>(grid_for(first_).blocks, 1);
  first_.splits = std::max(
      {std::min(to_fill, of_lane / kElementsOfSplit), divide_up(of_lane, kMostOfLane), int64_t{1}});
  second_ = plan_unsplit(results, first_.splits, true);
}

int64_t Reduction::scratch_bytes() const {
  constexpr int64_t kLargestState = sizeof(SortEntry);
  return first_.splits > 1 ? first_.results * first_.splits * kLargestState : 0;
}

Grid Reduction::grid_for(const ReducePlan& plan) {
  return grid_of(divide_up(plan.results, kThreads / plan.lanes) * plan.splits);
}

ReducePlan Reduction::bound(ReducePlan plan, std::byte* out, std::byte* scratch) {
  plan.out = out;
  plan.partials = scratch;
  return plan;
}

}  // namespace plait::cuda
