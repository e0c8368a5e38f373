// Runs a graph as it was traced, op by op.
#pragma once

#include <span>
#include <vector>

#include "runtime/evaluate.h"
#include "runtime/record/probes.h"

namespace plait::runtime {

/// Each array is freed after its last use. In a rehearsal, where no value is known, both sides of a
/// branch run, a loop's body runs once, and a part sized at run time counts as its results alone.
std::vector<Array> interpret(const ir::Graph& graph, const Evaluator& evaluator,
                             const Bindings& sizes, std::span<const Array> inputs,
                             Probe probe = {});

}  // namespace plait::runtime
