// The passes of the compiler, in the order they run. Each also transforms the graphs that nodes
// hold, and decides only by proofs.
#pragma once

#include "runtime/program.h"

namespace plait::compile {

/// Folds constants, shares equal nodes, applies a few exact rules, and drops what is not used.
ir::Graph simplify(const ir::Graph& graph);

/// Where an update of a table changes only the rows that a gather picked, computes only those.
ir::Graph restrict_updates_to_used_rows(const ir::Graph& graph);

/// Moves the nodes that are independent along a shared axis into loops over tiles of it.
/// `untiled_weights` is empty, or marks the nodes that are not to be cut along the data.
ir::Graph tile(const ir::Graph& graph, const std::vector<bool>& untiled_weights,
               int64_t forced_rows);

/// Folds a scale, a bias, a sum, a ReLU or its gradient into the matrix product before it.
ir::Graph fuse_epilogues(const ir::Graph& graph);

/// Packs, once before a loop, the matrices that each of its tiles multiplies by.
ir::Graph pack_weights(const ir::Graph& graph);

/// In tiled loops, joins Unfold and Fold to the products beside them, which then need no patches.
ir::Graph fuse_convolutions(ir::Graph graph);

/// Computes before a While or a Scan what all its turns would compute alike.
ir::Graph hoist_invariants(const ir::Graph& graph);

/// Makes one kernel of the elementwise nodes that feed each other.
ir::Graph fuse_chains(const ir::Graph& graph);

/// Runs all that can fail or be interrupted as early as it can, since no variable may be
/// overwritten before it.
ir::Graph finish_checks_first(const ir::Graph& graph);

/// Adds the copies that make the graph obey `runtime::Program`'s rules. Unless `in_place`, every
/// update ends in one.
ir::Graph insert_copies(const ir::Graph& graph, bool in_place);

/// Gives each value a place. If `reuse`, values whose lives do not overlap share buffers.
runtime::Program plan_memory(ir::Graph graph, bool reuse);

}  // namespace plait::compile
