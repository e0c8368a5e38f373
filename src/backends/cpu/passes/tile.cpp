// Tiles a graph along its data, and then along its large elementwise chains.
#include <algorithm>

#include "backends/cpu/passes/passes.h"
#include "compile/rewriter.h"
#include "compile/tile_loops.h"

namespace plait::cpu {
namespace {

using namespace compile;
using ir::Primitive;
using ir::Value;

/// A loop's body, with a copy of each old state that it saves, and of each value that it gives
/// twice. These are needed anyway, and so can be made tile by tile.
ir::Graph with_copies_of_rows(const ir::Graph& body, int state) {
  Rewriter rewriter(body);
  // Old states go first, so that the new ones can be written over them.
  std::map<size_t, Value> saved;
  for (size_t i = state; i < body.outputs.size(); ++i) {
    if (body.producer(body.outputs[i]) != nullptr) continue;
    saved[i] = copy_of(rewriter.graph(), rewriter[body.outputs[i]]);
  }
  for (const ir::Node& node : body.nodes) rewriter.copy(node);
  ir::Graph graph = std::move(rewriter).finish();
  const auto first = graph.outputs.begin();
  for (auto row = first + state; row != graph.outputs.end(); ++row) {
    if (const auto found = saved.find(row - first); found != saved.end()) {
      *row = found->second;
    } else if (std::find(first, row, *row) != row) {
      *row = copy_of(graph, *row);
    }
  }
  return graph;
}

}  // namespace

ir::Graph tile(const ir::Graph& graph, const std::vector<bool>& untiled_weights,
               int64_t forced_rows) {
  Rewriter rewriter(graph);
  for (const ir::Node& node : graph.nodes) {
    const auto pass = [&](const ir::Graph& nested) {
      if (node.primitive != Primitive::Scan) return tile(nested, {}, forced_rows);
      return tile(with_copies_of_rows(nested, node.attributes.loop.state), {}, forced_rows);
    };
    rewriter.copy(node, pass);
  }
  ir::Graph result = std::move(rewriter).finish();
  const auto cut = [&](const Cuts& cuts) {
    if (cuts.extents.empty()) return;
    const Regions regions = form_regions(result, cuts);
    std::vector<TiledLoop> loops;
    for (const Region& region : regions.all) {
      loops.push_back(outline(result, cuts, region, {.sums_in_double = true}));
      loops.back().tiling.forced_rows = forced_rows;
    }
    result = with_loops(result, regions, std::move(loops));
  };
  cut(cut_along_data(result, untiled_weights, forced_rows > 0));
  cut(cut_elementwise_chains(result, forced_rows > 0));
  return result;
}

}  // namespace plait::cpu
