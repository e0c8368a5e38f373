// The passes that serve every device, in the order they run. Each also transforms the graphs that
// nodes hold, and decides only by proofs.
#pragma once

#include "runtime/backend.h"

namespace plait::compile {

/// Replaces each Composite by what `backend` has for it, if it is not null, or else by its body.
/// Also drops the calls that are there only for their gradients.
ir::Graph inline_composites(ir::Graph graph, const runtime::Backend* backend);

/// Folds constants, shares equal nodes, applies a few exact rules, and drops what is not used.
ir::Graph simplify(const ir::Graph& graph);

/// Gives each part of a loop's state, where the body takes that apart and joins it again, a state
/// of its own. A part can then be updated in place.
ir::Graph split_loop_state(ir::Graph graph);

/// Where a batch of products repeats each right operand, multiplies by it once, with more rows.
ir::Graph share_repeated_operands(ir::Graph graph);

/// Where an update of a table changes only the rows that a gather picked, computes only those.
ir::Graph restrict_updates_to_used_rows(const ir::Graph& graph);

/// Lets a window pad its own image, in place of a padded copy.
ir::Graph join_padding(ir::Graph graph);

/// Multiplies all the steps of a Scan's sequence by a weight at once, where each has few rows.
ir::Graph hoist_sequence_products(ir::Graph graph);

/// Only `Extended` ones hold a whole normalisation, and have a ceiling.
enum class Epilogues : uint8_t { Basic, Extended };

/// Folds a scale, a bias, a sum, a ReLU or its gradient into the matrix product before it.
ir::Graph fuse_epilogues(const ir::Graph& graph, Epilogues kind);

/// Computes before a While or a Scan what all its iterations would compute alike.
ir::Graph hoist_invariants(const ir::Graph& graph);

/// Moves what depends only on frozen variables into derived nodes (`runtime::kDerived`).
ir::Graph outline_derived(ir::Graph graph);

/// Decides which values of a graph for a GPU lie on the host, and adds the transfers between the
/// two. Inputs that are marked `on_host` stay there, as do their updates.
ir::Graph place(const ir::Graph& graph, const runtime::Backend& backend);

/// Whether the device's chains can hold an Elementwise or a Convert node.
using FitsChain = bool (*)(const ir::Graph& graph, const ir::Node& node);

/// Makes one kernel of the elementwise nodes that feed each other.
ir::Graph fuse_chains(const ir::Graph& graph, FitsChain fits);

/// Lets the chains that give an optimizer's state flush subnormals, into which its moments decay.
ir::Graph flush_optimizer_subnormals(ir::Graph graph);

/// The three passes below, which end every pipeline. `reorder` runs before the last of them.
runtime::Program make_program(ir::Graph graph, bool plans_memory,
                              const std::function<ir::Graph(const ir::Graph&)>& reorder = nullptr);

/// Runs all that can fail or be interrupted as early as it can, since no variable may be
/// overwritten before it.
ir::Graph finish_checks_first(const ir::Graph& graph);

/// Adds the copies that make the graph obey `runtime::Program`'s rules. Unless `in_place`, every
/// update ends in one.
ir::Graph insert_copies(const ir::Graph& graph, bool in_place);

/// Gives each value a place. If `reuse`, values whose lives do not overlap share buffers.
runtime::Program plan_memory(ir::Graph graph, bool reuse);

}  // namespace plait::compile
