// The passes that only a GPU has, in the order they run.
#pragma once

#include "backends/cuda/tasks/task.h"
#include "runtime/backend.h"

namespace plait::cuda {

/// Computes on matrices what treats all the leading axes of an array alike, as a normalisation of
/// (batch, length, width) does. A tile can then be a few of its rows.
ir::Graph merge_leading_axes(const ir::Graph& graph);

enum class Products : uint8_t { Inside, Outside };

/// Makes one kernel of the nodes that work on the same rows, where a tile of those fits the card.
/// With products `Inside`, it makes only the loops that have some.
ir::Graph fuse_rows(const ir::Graph& graph, Products products, const Card& card,
                    const CompileOptions& options);

/// Starts each scatter into a view, such as of zeros, from a copy, which can share an earlier
/// launch.
ir::Graph copy_filled_tables(const ir::Graph& graph);

/// Puts off each small node until it is needed, and gives one launch to those that are then ready.
/// The graph obeys `runtime::Program`'s rules, before and after.
ir::Graph share_launches(const ir::Graph& graph, Inputs inputs = Inputs::Contiguous);

/// The whole pipeline.
runtime::Program lower(ir::Graph graph, Gpu& gpu, const runtime::Backend& backend,
                       const CompileOptions& options);

}  // namespace plait::cuda
