// From a traced graph to a program.
#pragma once

#include "plait/compile_options.h"
#include "runtime/program.h"

namespace plait::compile {

/// Must run within the `SizeScope` of the graph's symbols, if it has any.
runtime::Program compile(ir::Graph graph, Device device, const CompileOptions& options);

}  // namespace plait::compile
