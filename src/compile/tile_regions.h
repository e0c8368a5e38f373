// The second part of tiling: which loop each cut node runs in, and what must exist whole.
#pragma once

#include <map>

#include "compile/tile_axes.h"

namespace plait::compile {

/// The nodes of one loop.
struct Region {
  int family = 0;
  /// In the graph's order. A cheap node may be in several regions.
  std::vector<int> nodes;
  /// The values that are needed whole, outside the loop or in a later one.
  std::vector<ir::Value> results;
};

struct Regions {
  std::vector<Region> all;
  /// By value, the region that has it among its results, or -1.
  std::vector<int> source;
  /// By node, whether it runs outside the loops. A view may run both inside and outside.
  std::vector<bool> outside;
  /// Computing these first, and in order, runs each effect after the nodes before it that can fail,
  /// and ahead of those after it.
  std::vector<ir::Value> first;
};

/// No region depends on its own results, even through others.
Regions form_regions(const ir::Graph& graph, const Cuts& cuts);

/// The node whose tiles are, as they come, the tiles of input `index` of the cut node `consumer`.
std::optional<int> streamed_from(const ir::Graph& graph, const Cuts& cuts, int consumer,
                                 size_t index);

}  // namespace plait::compile
