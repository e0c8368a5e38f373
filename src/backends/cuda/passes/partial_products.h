// Deep products whose parts are summed by a node of its own, which can share a launch.
#pragma once

#include "ir/graph.h"

namespace plait::cuda {

/// A product of matrices in `dtype`, with `starts` = {parts}. It gives the sums over each part of
/// the depth, along a new first axis.
extern const ir::NativeOp kPartialMatmul;

/// The blocks that share the depth of each of a product's `tiles`. There are several where the
/// tiles are too few to fill a GPU, as for a weight's gradient.
Dim splits_of(const Dim& depth, int64_t tiles);

/// Uses that for each product with no epilogue that is split at the traced sizes.
ir::Graph split_deep_products(const ir::Graph& graph);

}  // namespace plait::cuda
