// Runs a graph as it was traced, op by op.
#pragma once

#include <span>
#include <vector>

#include "core/sizes/polynomial.h"
#include "ir/graph.h"
#include "runtime/record/probes.h"

namespace plait::runtime {

/// Each array is freed after its last use.
std::vector<Array> interpret(const ir::Graph& graph, const Bindings& sizes,
                             std::span<const Array> inputs, Probe probe = {});

}  // namespace plait::runtime
