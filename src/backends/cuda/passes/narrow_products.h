// Products that read narrow operands as they are stored.
#pragma once

#include "ir/graph.h"

namespace plait::cuda {

/// A `Matmul` that converts each operand to `dtype` as it loads it.
extern const ir::NativeOp kWideningMatmul;

/// Moves into each product the conversions that widen its operands from halves or bytes, so that
/// no wide copy is made for it.
ir::Graph widen_in_products(const ir::Graph& graph);

}  // namespace plait::cuda
