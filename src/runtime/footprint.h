// The memory that a run will take, worked out without running.
#pragma once

#include <span>

#include "core/sizes/polynomial.h"
#include "runtime/program.h"

namespace plait::runtime {

/// The most bytes that `interpret` will hold at once, its results included and its inputs not.
/// A branch counts as the larger of the two, and a part sized at run time as its results alone.
int64_t peak_of_interpreting(const ir::Graph& graph, const Bindings& sizes,
                             std::span<const Layout> inputs);

/// By node, the bytes of the buffers that hold a value while it runs.
std::vector<int64_t> buffers_in_use(const Program& program, const Bindings& sizes);

}  // namespace plait::runtime
