// The largest of each row of a product, without the product.
#pragma once

#include "ir/graph.h"

namespace plait::cuda {

/// Takes a `Matmul`'s operands, with at most a bias, and has `starts` as `ArgLargest` does. It
/// gives the columns in `dtype`, and then their scores.
extern const ir::NativeOp kTopOfMatmul;

/// Uses that wherever nothing else needs the product.
ir::Graph select_in_products(const ir::Graph& graph);

}  // namespace plait::cuda
