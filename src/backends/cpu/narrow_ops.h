// The CPU's own ops for products with fewer bits. See kernels/narrow.h for their layouts.
#pragma once

#include "ir/graph.h"

namespace plait::cpu {

/// `kPack`, in bfloat16.
extern const ir::NativeOp kPairPack;
/// `kPackedMatmul` with such a matrix. It rounds `a` too.
extern const ir::NativeOp kPairMatmul;
/// A `Matmul` of two matrices that rounds the right one to bfloat16 as it reads it.
extern const ir::NativeOp kRoundingMatmul;
/// An int8 matrix; shape.
extern const ir::NativeOp kIntegerPack;
/// An int8 a, and such a matrix; dtype, shape.
extern const ir::NativeOp kIntegerMatmul;
/// Codes, zeros, scales, and the group of each row; coding, shape. It is always derived.
extern const ir::NativeOp kQuantisedPack;
/// `kPackedMatmul` with such a matrix; coding too.
extern const ir::NativeOp kQuantisedMatmul;

}  // namespace plait::cpu
