// The first part of tiling: which axis, if any, each node is cut along.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace plait::compile {

/// The axes that nodes' links join form a family. Sharing is by identity, never by equal length.
struct Cut {
  int family = 0;
  ir::AxisLink link;

  bool reduces() const { return link.output == ir::kNoAxis; }
};

struct Cuts {
  /// By family, the length that each of its axes is a multiple of.
  std::vector<Dim> extents;
  /// By node.
  std::vector<std::optional<Cut>> of_node;
};

/// Cuts along the axes of the data: those that are symbolic or lead an argument.
Cuts cut_along_data(const ir::Graph& graph, bool however_small);

/// Cuts chains of elementwise nodes on large arrays, such as an optimizer's, along their first
/// axis, together with the products that make their gradients.
Cuts cut_elementwise_chains(const ir::Graph& graph, bool however_small);

/// How many times `extent` goes into `size`, if that is exact.
std::optional<Dim> multiple_of(const Dim& size, const Dim& extent);

}  // namespace plait::compile
