// The last part of tiling: each region becomes a Tiled node, whose body is the region's nodes with
// a new symbol for the length of the cut axis.
#pragma once

#include "compile/tile_regions.h"

namespace plait::compile {

/// A Tiled node that is in no graph yet.
struct TiledLoop {
  ir::Graph body;
  ir::Tiling tiling;
  /// The values of the old graph that it takes.
  std::vector<ir::Value> operands;
  std::shared_ptr<const ir::Origin> origin;
};

struct OutlineOptions {
  /// In double, the tiles' sums lose no more than a kernel would have lost in one piece.
  bool sums_in_double = false;
  /// Tells which views of the operands that are not cut move into the body. If null, none does.
  bool (*takes_view)(const ir::Graph& graph, const ir::Node& view) = nullptr;
};

TiledLoop outline(const ir::Graph& graph, const Cuts& cuts, const Region& region,
                  const OutlineOptions& options);

/// `graph` with the loop of each region in place of its nodes.
ir::Graph with_loops(const ir::Graph& graph, const Regions& regions, std::vector<TiledLoop> loops);

}  // namespace plait::compile
