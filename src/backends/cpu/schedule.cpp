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
/// Weights of this many times a core's own cache are taken to outgrow the shared one too.
constexpr double kStreamedCaches = 16;

/// Calls `visit(stage, sizes)` for each stage of each Bands node, as if it ran on whole images.
template <class Visit>
void for_each_stage(const ir::Graph& graph, const Bindings& sizes, const Visit& visit) {
  for (const ir::Node& node : graph.nodes) {
    if (!node.attributes.banding) continue;
    const ir::Banding& banding = *node.attributes.banding;
    const Shape& image = graph.type(node.inputs[0]).shape;
    Bindings own = sizes;
    own.set(*as_symbol(banding.images), sizes(image[0]));
    for (size_t i = 0; i < banding.stages.size(); ++i) {
      own.set(*as_symbol(banding.input_lines),
              sizes(i == 0 ? image[1] : banding.stages[i - 1].lines));
      own.set(*as_symbol(banding.output_lines), sizes(banding.stages[i].lines));
      own.set(*as_symbol(banding.before), sizes(banding.stages[i].before));
      visit(*node.attributes.graphs[i], own);
    }
  }
}

/// The fewest matrix rows that a product has of those that grow with `symbol`; 0 if none does.
int64_t fewest_product_rows(const ir::Graph& graph, const Bindings& sizes, SymbolId symbol) {
  int64_t fewest = 0;
  const auto meet = [&](int64_t rows) {
    if (rows > 0) fewest = fewest == 0 ? rows : std::min(fewest, rows);
  };
  for (const ir::Node& node : graph.nodes) {
    const auto product = ir::product_sizes(graph, node);
    if (!product) continue;
    for (const Dim& size : {product->rows, product->depth}) {
      if (mentions(size, symbol)) meet(std::max<int64_t>(sizes(size), 1));
    }
  }
  for_each_stage(graph, sizes, [&](const ir::Graph& stage, const Bindings& own) {
    meet(fewest_product_rows(stage, own, *as_symbol(stage.type(stage.outputs[0]).shape[0])));
  });
  return fewest;
}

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
  for_each_stage(graph, sizes, [&](const ir::Graph& stage, const Bindings& own) {
    bytes += static_cast<double>(own(stage.type(stage.outputs[0]).bytes()));
  });
  return {bytes, estimate_nanoseconds(graph, sizes)};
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
    // Weights that come from memory take longer still.
    const bool is_streamed = cost.weight_bytes > kStreamedCaches * static_cast<double>(cache_bytes);
    const double most = (is_streamed ? 8.0 : 2.0) * kMatmulRowStep;
    return static_cast<int64_t>(std::max({1.0, fits, std::min(repays, most)}));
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

double estimate_nanoseconds(const ir::Graph& graph, const Bindings& sizes) {
  const auto count = [&](ir::Value value) { return product(sizes(graph.type(value).shape)); };
  double nanoseconds = 0;
  for (const ir::Node& node : graph.nodes) {
    if (ir::is_view(node.primitive) || node.inputs.empty() || node.attributes.banding) continue;
    if (const auto& formula = node.attributes.formula) {
      nanoseconds += chain_nanoseconds(*formula, count(node.outputs[0]));
    }
    if (const auto each = ir::product_sizes(graph, node)) {
      nanoseconds += matmul_nanoseconds(sizes(each->batch) * sizes(each->rows), sizes(each->depth),
                                        sizes(each->columns));
    } else if (node.primitive != Primitive::Chain) {
      const bool gathers = node.primitive == Primitive::Gather;
      const int64_t elements =
          std::max(gathers ? 0 : count(node.inputs[0]), count(node.outputs[0]));
      nanoseconds += kNanosecondsPerElement * static_cast<double>(elements);
    }
  }
  for_each_stage(graph, sizes, [&](const ir::Graph& stage, const Bindings& own) {
    nanoseconds += estimate_nanoseconds(stage, own);
  });
  return nanoseconds;
}

int64_t packed_weight_bytes(const ir::Graph& graph, const Bindings& sizes) {
  int64_t bytes = 0;
  for (const ir::Node& node : graph.nodes) {
    if (node.primitive == Primitive::Native && !node.is(kConvolveFilter) &&
        ir::product_sizes(graph, node)) {
      bytes += sizes(graph.type(node.inputs[1]).bytes());
    }
  }
  for_each_stage(graph, sizes, [&](const ir::Graph& stage, const Bindings& own) {
    bytes += packed_weight_bytes(stage, own);
  });
  return bytes;
}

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
  cost.weight_bytes = static_cast<double>(packed_weight_bytes(body.graph, sizes));
  cost.product_rows = fewest_product_rows(body.graph, sizes, rows);
  const auto is_kernel = [](const ir::Node& node) {
    return !ir::is_view(node.primitive) && !node.inputs.empty();
  };
  const auto& nodes = body.graph.nodes;
  cost.is_one_product = std::ranges::count_if(nodes, is_kernel) == 1 &&
                        std::ranges::any_of(nodes, [&](const ir::Node& node) {
                          return node.primitive == Primitive::Native && !node.attributes.window &&
                                 ir::product_sizes(body.graph, node);
                        });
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
  // Totals are gradients, of weights that have changed and must also cross to each worker's cache.
  constexpr double kCostOfTrainingPart = 4;
  const int parts = parts_for(cost.total_bytes > 0 ? time / kCostOfTrainingPart : time, most);
  return in_equal_tiles(extent, rows, parts, cost.product_rows > 0);
}

}  // namespace plait::cpu
