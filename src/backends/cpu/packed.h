// The CPU's own ops: products with a matrix that is packed for its kernel.
#pragma once

#include "ir/primitive.h"

namespace plait::cpu {

/// A matrix; shape = (panels, rows, panel width).
extern const ir::NativeOp kPack;
/// a, packed b, then the epilogue's operands; epilogue, shape.
extern const ir::NativeOp kPackedMatmul;
/// `kPackedMatmul` of an image's patches; also window and starts, as `ir::kConvolution` has them.
extern const ir::NativeOp kConvolve;
/// As `kConvolve`, for the patches transposed and a plain matrix.
extern const ir::NativeOp kConvolveFilter;
/// Fold of a `kPackedMatmul`; window and starts as for `kConvolve`, shape.
extern const ir::NativeOp kConvolveBack;

}  // namespace plait::cpu
