// Tiling a product along the batch saves traffic in activations. It costs two packed copies of the
// weight, and a gradient for each worker. Where the weight is the larger, it is better left whole.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace plait::cpu {

struct SmallBatch {
  /// By node, the products whose weight outweighs their activations at the traced sizes.
  std::vector<bool> untiled_weights;
  /// While these hold, those activations stay within twice the weights. There are none if nothing
  /// is to stay untiled.
  std::vector<Condition> conditions;
};

SmallBatch find_small_batch(const ir::Graph& graph);

}  // namespace plait::cpu
