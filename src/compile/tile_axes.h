// The first part of tiling: which axis, if any, each node is cut along.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace plait::compile {

/// Each tile reads a product's whole operand, and each worker keeps a reduction's whole result.
/// Beyond this size, the kernel's own blocking does better.
inline constexpr int64_t kMostWholeBytes = int64_t{4} << 20;
/// A smaller gradient stays in cache until its update.
inline constexpr int64_t kLeastGradientBytes = int64_t{512} << 10;

// At the sizes that were traced.
int64_t size_seen(const Dim& size);
int64_t bytes_seen(const ir::Type& type);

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
Cuts cut_along_data(const ir::Graph& graph, const std::vector<bool>& untiled_weights,
                    bool however_small);

/// Cuts chains of elementwise nodes on large arrays, such as an optimizer's, along their first
/// axis, together with the products that make their gradients.
Cuts cut_elementwise_chains(const ir::Graph& graph, bool however_small);

/// How many times `extent` goes into `size`, if that is exact.
std::optional<Dim> multiple_of(const Dim& size, const Dim& extent);

}  // namespace plait::compile
