// Where a run can end early, by an error or an interrupt.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace plait::compile {

/// By node, whether a run that reaches it can end there.
std::vector<bool> find_throwing_nodes(const ir::Graph& graph);

bool takes_indices(const ir::Node& node);
/// The length that a gather's or a scatter's indices must lie within.
const Dim& indexed_length(const ir::Graph& graph, const ir::Node& node);
/// Whether both take indices and would refuse the same ones, as a gather and its gradient do.
bool check_same_indices(const ir::Graph& graph, const ir::Node& a, const ir::Node& b);

}  // namespace plait::compile
