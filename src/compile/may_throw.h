// Where a run can end early, by an error or an interrupt.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace plait::compile {

/// By node, whether a run that reaches it can end there.
std::vector<bool> find_throwing_nodes(const ir::Graph& graph);

}  // namespace plait::compile
