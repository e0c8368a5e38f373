// Which nodes a block can run on a tile of rows.
#pragma once

#include "compile/tile_axes.h"

namespace plait::cuda {

/// Cuts each node that a fused loop can hold along the first axis of its arrays, whose other sizes
/// must be constants. A product is cut only if its whole matrix has at most `most_weight_bytes`.
compile::Cuts cut_along_rows(const ir::Graph& graph, int64_t most_weight_bytes);

/// Whether a fused loop can index this view of an array that it sees whole.
bool is_fixed_view(const ir::Graph& graph, const ir::Node& view);

}  // namespace plait::cuda
