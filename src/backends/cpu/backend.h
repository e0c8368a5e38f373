// The CPU as a back end. Its kernels are compiled with plait, and have finished when they return.
#pragma once

#include "runtime/backend.h"

namespace plait::cpu {

runtime::Backend& backend();

// What it is made of.
Kernel prepare(const runtime::Operation& operation);
Kernel prepare_tiled(const ir::Tiling& tiling, const runtime::Program& body,
                     const runtime::Setting& setting);
Kernel prepare_banded(const ir::Banding& banding, std::span<const runtime::Program> stages,
                      const runtime::Setting& setting);
runtime::Program lower(ir::Graph graph, const CompileOptions& options);

}  // namespace plait::cpu
