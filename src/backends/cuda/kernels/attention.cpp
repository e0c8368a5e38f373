// Attention, and its gradients in two launches.
#include "backends/cuda/passes/attention.h"

#include <fmt/format.h>

#include <bit>

#include "backends/cuda/kernels/launch.h"
#include "backends/cuda/kernels/source.h"
#include "ir/rules/product.h"

namespace plait::cuda {
namespace {

Strided strided_of(const Layout& layout) {
  Strided array{};
  for (int axis = 0; axis < 4; ++axis) array.strides[axis] = byte_stride(layout, axis, 4);
  return array;
}

/// As `Block` of attention.cuh lays them out.
int64_t bytes_of_tiles(int64_t side, int64_t key_width, int64_t value_width, bool goes_back) {
  const int64_t twice = pitch_of_operand(value_width) + pitch_of_operand(side);
  return 4 * side * (kStatistics + 2 * pitch_of_operand(key_width) + twice * (goes_back ? 2 : 1));
}

}  // namespace

Kernel prepare_attention(Gpu& gpu, const runtime::Operation& operation) {
  const ir::Attention with = operation.attributes.attention;
  const bool goes_back = operation.attributes.native == &kAttendBack;
  const std::span<const Layout> in = operation.inputs;
  const int64_t key_width = in[0].sizes[3];
  const int64_t value_width = in[2].sizes[3];
  int64_t side = 64;
  while (bytes_of_tiles(side, key_width, value_width, true) > gpu.queue.card().shared_bytes)
    side /= 2;

  Module& module = gpu.module(
      "attention",
      fmt::format(
          "{}constexpr bool kUsesTf32 = {};\nconstexpr int kSide = {}, kKeyWidth = {}, kValueWidth "
          "= {};\n"
          "}}\n#include \"backends/cuda/device/tile_product.cuh\"\nnamespace plait::cuda {{\n"
          "using ScoreSums = {};\nusing KeySums = {};\nusing ValueSums = {};\n",
          define_type(in[0].dtype), tf32_enabled(), side, key_width, value_width,
          WarpGrid(side, side).source(), WarpGrid(side, key_width).source(),
          WarpGrid(side, value_width).source()));
  AttentionArguments arguments{
      .query = strided_of(in[0]),
      .key = strided_of(in[1]),
      .value = strided_of(in[2]),
      .batch = in[0].sizes[0],
      .queries = in[0].sizes[1],
      .keys = in[1].sizes[1],
      .heads = in[0].sizes[2],
      .group = in[0].sizes[2] / in[1].sizes[2],
      .is_causal = int{with.is_causal},
      .unseen_score = std::bit_cast<uint32_t>(static_cast<float>(ir::kUnseenScore))};
  if (with.has_bias) arguments.bias = strided_of(in[4]);
  if (with.has_mask) arguments.mask = strided_of(in[with.operands() - 1]);
  if (goes_back) arguments.gradient = strided_of(in.back());
  const auto grid_over = [&](const Layout& array) {
    Grid grid = grid_of(array.sizes[0] * divide_up(array.sizes[1], side) * array.sizes[2]);
    grid.shared_bytes = bytes_of_tiles(side, key_width, value_width, goes_back);
    return grid;
  };
  std::vector<std::pair<Module::Function, Grid>> launches = {
      {module.function(goes_back ? "query_gradient" : "attend", true), grid_over(in[0])}};
  if (goes_back) launches.emplace_back(module.function("key_gradients", true), grid_over(in[1]));

  const auto run = [=](Operands operands, std::byte* scratch) {
    AttentionArguments bound = arguments;
    const auto next = [&](bool is_given = true) { return is_given ? *operands++ : nullptr; };
    bound.query.data = next();
    bound.key.data = next();
    bound.value.data = next();
    bound.scale = next();
    bound.bias.data = next(with.has_bias);
    bound.mask.data = next(with.has_mask);
    bound.gradient.data = next(goes_back);
    std::copy_n(operands, goes_back ? 3 : 1, bound.outs);
    bound.statistics = scratch;
    for (const auto& [function, grid] : launches) function(grid, bound);
  };
  return {run, goes_back ? in[0].count() / key_width * kStatistics * int64_t{sizeof(float)} : 0};
}

}  // namespace plait::cuda
