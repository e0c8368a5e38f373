// Runs a formula in one pass over its operands.
#pragma once

#include "backends/cpu/kernels/kernels.h"
#include "core/formula.h"

namespace plait::cpu {

/// The inputs broadcast to `sizes`, which are those of every result. The kernel's operands are the
/// inputs, then the results.
Kernel prepare_chain(const Formula& formula, std::span<const Layout> inputs, const Ints& sizes,
                     int workers);

/// Roughly how long one core takes for `count` elements.
double chain_nanoseconds(const Formula& formula, int64_t count);

}  // namespace plait::cpu
