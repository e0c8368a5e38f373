// Winograd's F(4x4, 3x3) does a quarter of a convolution's multiplications. It costs two transforms
// of each tile, and four times the filter's memory.
#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>

#include "backends/cpu/kernels/convolve.h"
#include "backends/cpu/packed.h"
#include "backends/cpu/passes/passes.h"
#include "compile/frozen.h"
#include "compile/rewriter.h"
#include "compile/tile_axes.h"
#include "ir/walk.h"

namespace plait::cpu {
namespace {

using namespace compile;
using ir::Value;

bool gains_from_winograd(const ir::Graph& graph, const Frozen& frozen, const ir::Node& node) {
  const ir::Type& image = graph.type(node.inputs[0]);
  if (*node.attributes.window != Window{{3, 3}, {1, 1}, {1, 1}} || image.dtype != DType::Float32) {
    return false;
  }
  // A filter that is a constant, or has few channels, may be there to count neighbours exactly.
  constexpr int64_t kLeastChannels = 16;
  const Dim& filters = node.attributes.shape[1];
  if (graph.producer(frozen.source(node.inputs[1])) != nullptr ||
      !proven(image.shape.back() >= kLeastChannels) || !proven(filters >= kLeastChannels)) {
    return false;
  }
  // Each element of the transformed filter serves one tile after another, and must repay its
  // reading.
  constexpr int64_t kLeastTiles = 12;
  constexpr int64_t kMostPairsPerTile = 8192;
  const Shape& starts = node.attributes.starts;
  const int64_t tiles = size_seen(ceil_div(starts[2], 4) * ceil_div(starts[3], 4));
  return tiles >= kLeastTiles && proven(image.shape.back() * filters <= kMostPairsPerTile * tiles);
}

/// Equal pixels round differently at each place in a tile. A gradient that goes back through the
/// convolution would then choose otherwise among the ties of a maximum.
std::set<Value> find_differentiated_filters(const ir::Graph& graph, const Frozen& frozen) {
  const bool routes = ir::any_node(graph, [](const ir::Graph& /*owner*/, const ir::Node& node) {
    return node.primitive == ir::Primitive::WindowRoute;
  });
  std::set<Value> sources;
  for (const ir::Node& node : graph.nodes) {
    const bool is_product = node.primitive == ir::Primitive::Matmul || node.is(kPackedMatmul);
    if (is_product || (routes && node.is(kConvolve))) sources.insert(frozen.source(node.inputs[1]));
  }
  return sources;
}

}  // namespace

ir::Graph choose_winograd(ir::Graph graph) {
  const char* setting = std::getenv("PLAIT_WINOGRAD");
  const auto is_candidate = [](const ir::Node& node) { return node.is(kConvolve); };
  if ((setting != nullptr && std::string_view(setting) == "0") ||
      std::ranges::none_of(graph.nodes, is_candidate)) {
    return graph;
  }
  const Frozen frozen(graph);
  const std::set<Value> differentiated = find_differentiated_filters(graph, frozen);
  Rewriter rewriter(graph);
  std::map<Value, Value> transformed;
  for (const ir::Node& node : graph.nodes) {
    if (!is_candidate(node) || differentiated.contains(frozen.source(node.inputs[1])) ||
        !gains_from_winograd(graph, frozen, node)) {
      rewriter.copy(node);
      continue;
    }
    const auto [filter, is_new] = transformed.try_emplace(node.inputs[1]);
    if (is_new) {
      const ir::Node& pack = *graph.producer(node.inputs[1]);
      ir::Attributes with = pack.attributes;
      with.native = &kWinogradPack;
      with.shape = {5, with.shape[1], winograd_columns(*node.attributes.shape[1].constant())};
      filter->second = rewriter.graph().add(pack.primitive, rewriter[pack.inputs], std::move(with));
    }
    ir::Attributes with = node.attributes;
    with.native = &kWinogradConvolve;
    rewriter.copy(node, {rewriter[node.inputs[0]], filter->second}, std::move(with));
  }
  return without_dead_nodes(std::move(rewriter).finish());
}

}  // namespace plait::cpu
