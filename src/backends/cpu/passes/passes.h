// The passes that only the CPU has, in the order they run.
#pragma once

#include "ir/graph.h"

namespace plait::cpu {

/// Keeps 16-bit floats in float32 between one op and the next, rounded as they would have been.
ir::Graph widen_halves(const ir::Graph& graph);

/// Lets products read bfloat16, int8 and quantised operands without widening them. Quantised ones
/// must be frozen, and are left alone unless it `keeps_frozen` values.
ir::Graph narrow_products(const ir::Graph& graph, bool keeps_frozen);

/// Packs the frozen matrices that the function and its loops multiply by, whatever their size.
ir::Graph pack_frozen_weights(const ir::Graph& graph);

/// Joins Unfold to those products, which then need no patches.
ir::Graph fuse_frozen_convolutions(ir::Graph graph);

/// Gives Winograd's method to those convolutions that gain from it.
ir::Graph choose_winograd(ir::Graph graph);

/// Moves the nodes that are independent along a shared axis into loops over tiles of it.
/// `untiled_weights` is empty, or marks the nodes that are not to be cut along the data.
ir::Graph tile(const ir::Graph& graph, const std::vector<bool>& untiled_weights,
               int64_t forced_rows);

/// Packs, once before a loop, the matrices that each of its tiles multiplies by.
ir::Graph pack_weights(const ir::Graph& graph);

/// In tiled loops, joins Unfold and Fold to the products beside them, which then need no patches.
ir::Graph fuse_convolutions(ir::Graph graph);

/// Lets a packed product or a depthwise convolution run the chain that follows it.
ir::Graph fuse_activations(const ir::Graph& graph);

/// Joins neighbouring nodes on images, to run on a few lines at a time.
ir::Graph fuse_bands(ir::Graph graph, int64_t forced_lines);

/// Lets each product whose tiles are summed add them to the total itself.
ir::Graph accumulate_products(ir::Graph graph);

}  // namespace plait::cpu
