// Where a block keeps each value of a fused loop's body, for one length of tile.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace plait::cuda {

struct TilePlan {
  /// A wider product is made a panel at a time, unless it is a total.
  static constexpr int64_t kPanel = 128;

  struct Home {
    /// In shared memory, or -1. An input that is not there is read from global memory.
    int64_t offset = -1;
    /// For an operand of a product, the elements from one line to the next. Otherwise 0.
    int64_t pitch = 0;
  };

  /// The body has no symbol but the tile's length.
  TilePlan(const ir::Graph& body, const ir::Tiling& tiling, int64_t rows);

  /// By value.
  std::vector<Ints> sizes;
  std::vector<Home> homes;
  /// By value, whether it is combined over all the tiles.
  std::vector<bool> is_total;
  /// By node, whether a barrier comes before it.
  std::vector<bool> waits;
  int64_t shared_bytes = 0;
  /// Those of each thread that hold totals.
  int64_t registers = 0;
  bool multiplies = false;
};

}  // namespace plait::cuda
