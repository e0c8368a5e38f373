#include "backends/cpu/schedule.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/kernels/chain.h"
#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/packed.h"
#include "core/arithmetic.h"
#include "core/thread_pool.h"
#include "ir/work.h"

namespace plait::cpu {
namespace {

using ir::Primitive;

constexpr double kNanosecondsPerElement = 0.15;
/// With this many tiles for each worker, one more or less hardly matters.
constexpr int64_t kEnoughTiles = 8;

/// The bytes that a tile touches and the time it takes.
std::pair<double, double> measure(const runtime::Program& body, const Bindings& sizes) {
  const ir::Graph& graph = body.graph;
  const auto count = [&](ir::Value value) { return product(sizes(graph.type(value).shape)); };
  double bytes = 0;
  for (const Dim& buffer : body.buffers) bytes += static_cast<double>(sizes(buffer));
  for (const auto* values : {&graph.inputs, &graph.outputs}) {
    for (const ir::Value value : *values) {
      bytes += static_cast<double>(count(value) * size_of(graph.type(value).dtype));
    }
  }
  double nanoseconds = 0;
  for (const ir::Node& node : graph.nodes) {
    if (ir::is_view(node.primitive) || node.inputs.empty()) continue;
    if (const auto each = ir::product_sizes(graph, node)) {
      nanoseconds += matmul_nanoseconds(sizes(each->batch) * sizes(each->rows), sizes(each->depth),
                                        sizes(each->columns));
    } else if (const auto& formula = node.attributes.formula) {
      nanoseconds += chain_nanoseconds(*formula, count(node.outputs[0]));
    } else {
      const bool gathers = node.primitive == Primitive::Gather;
      const int64_t elements =
          std::max(gathers ? 0 : count(node.inputs[0]), count(node.outputs[0]));
      nanoseconds += kNanosecondsPerElement * static_cast<double>(elements);
    }
  }
  return {bytes, nanoseconds};
}

/// The length of a tile that suits the cache, however the rows are shared.
int64_t best_tile_rows(const LoopCost& cost, int64_t cache_bytes) {
  const double bytes_per_row = std::max(cost.bytes_per_row, 1.0);
  if (cost.product_rows > 0) {
    // Products leave most of the cache to the weights and their gradients. But each weight that
    // they load should serve many rows, even if the tile outgrows the cache.
    constexpr double kLeastRatio = 8;
    const double fits = static_cast<double>(cache_bytes) / 4 / bytes_per_row;
    const double repays = std::ceil(kLeastRatio * cost.nanoseconds_per_tile /
                                    std::max(cost.nanoseconds_per_row, 1.0));
    return static_cast<int64_t>(std::max({1.0, fits, std::min(repays, 2.0 * kMatmulRowStep)}));
  }
  // Other loops do so little with each byte that they gain from staying near the first level. But
  // each tile also adds to the totals, which for wide rows takes as long as several rows do.
  constexpr double kBudget = 96 << 10;
  constexpr double kMostRowsForTotals = 8;
  const double repays = std::min(16 * cost.total_bytes / bytes_per_row, kMostRowsForTotals);
  return static_cast<int64_t>(std::max({1.0, kBudget / bytes_per_row, repays}));
}

/// Equal tiles of about `rows`, as many for each part, cut where the kernels have no tail.
Schedule in_equal_tiles(int64_t extent, int64_t rows, int parts, bool has_products) {
  const int64_t tiles = parts * std::max<int64_t>(divide_up(extent, parts * rows), 1);
  rows = std::max<int64_t>(divide_up(extent, tiles), 1);
  const bool has_slack = tiles >= kEnoughTiles * parts;
  const int64_t step = has_products ? (has_slack ? kMatmulRowStep : 2) : 16;
  if (rows >= (has_slack ? step : 8 * step)) rows = round_up(rows, step);
  return {rows, static_cast<int>(std::clamp<int64_t>(divide_up(extent, rows), 1, parts))};
}

}  // namespace

LoopCost estimate_cost(const ir::Tiling& tiling, const runtime::Program& body, Bindings sizes) {
  // What does not grow with the tile, such as weights, cancels in the difference.
  constexpr int64_t kProbe = 64;
  const SymbolId rows = *as_symbol(tiling.rows);
  sizes.set(rows, 1 + kProbe);
  const auto [more_bytes, more_time] = measure(body, sizes);
  sizes.set(rows, 1);
  const auto [bytes, time] = measure(body, sizes);
  LoopCost cost{(more_bytes - bytes) / kProbe, (more_time - time) / kProbe};
  cost.nanoseconds_per_tile = time - cost.nanoseconds_per_row;
  for (const ir::Node& node : body.graph.nodes) {
    const auto product = ir::product_sizes(body.graph, node);
    if (!product) continue;
    if (node.primitive != Primitive::Matmul && !node.is(kConvolveFilter)) {
      cost.weight_bytes += static_cast<double>(sizes(body.graph.type(node.inputs[1]).bytes()));
    }
    for (const Dim& size : {product->rows, product->depth}) {
      if (!mentions(size, rows)) continue;
      const int64_t each = std::max<int64_t>(sizes(size), 1);
      cost.product_rows = cost.product_rows == 0 ? each : std::min(cost.product_rows, each);
    }
  }
  const auto is_kernel = [](const ir::Node& node) { return !ir::is_view(node.primitive); };
  const auto& nodes = body.graph.nodes;
  cost.is_one_product =
      std::ranges::count_if(nodes, is_kernel) == 1 &&
      std::ranges::any_of(nodes, [](const ir::Node& node) { return node.is(kPackedMatmul); });
  for (size_t i = 0; i < tiling.outputs.size(); ++i) {
    if (tiling.outputs[i].axis != ir::kNoAxis) continue;
    cost.total_bytes += static_cast<double>(sizes(body.graph.type(body.graph.outputs[i]).bytes()));
  }
  return cost;
}

Range rows_of_part(int64_t extent, const Schedule& schedule, int part) {
  // With few tiles each, shares of whole tiles would be far from equal.
  const auto [rows, parts] = schedule;
  const bool has_few = extent < kEnoughTiles * parts * rows && rows % 2 == 0;
  return share(extent, part, parts, has_few ? 2 : rows);
}

Schedule choose_schedule(int64_t extent, const LoopCost& cost, int workers, int64_t cache_bytes) {
  // A lone product passes nothing on that should stay in cache, and blocks itself better.
  if (cost.is_one_product) return {std::max<int64_t>(extent, 1), 1};
  const int64_t rows = best_tile_rows(cost, cache_bytes);
  const double time = cost.nanoseconds_per_row * static_cast<double>(extent);
  // Workers with few rows each would mostly wait for weights, and all for the same ones. They do
  // better to share the columns of each product in turn.
  constexpr double kLeastRatioToShare = 2;
  if (cost.weight_bytes > 4 * static_cast<double>(cache_bytes) &&
      time < kLeastRatioToShare * workers * cost.nanoseconds_per_tile) {
    return {std::clamp<int64_t>(extent, 1, workers * rows), 1};
  }
  // A worker must do more than it costs to clear and combine its totals.
  const double worth_totals = time / std::max(cost.total_bytes * kNanosecondsPerElement, 1.0);
  const auto most = static_cast<int>(
      std::clamp<double>(std::min(worth_totals, static_cast<double>(extent)), 1, workers));
  return in_equal_tiles(extent, rows, parts_for(time, most), cost.product_rows > 0);
}

}  // namespace plait::cpu
