// The CPU's own ops: products with a matrix that is packed for its kernel.
#pragma once

#include "ir/graph.h"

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
/// A 3 by 3 filter as a matrix; shape = (5, rows, padded columns). The first of the five is the
/// filter as it was, and the rest are the panels of its transform, or start with NaN if it is not
/// to have one.
extern const ir::NativeOp kWinogradPack;
/// `kConvolve` by Winograd's method, with such a filter.
extern const ir::NativeOp kWinogradConvolve;
/// An image, then what the stages take; graphs = the stages, banding, shape.
extern const ir::NativeOp kBands;

/// Adds a `kPack` or a `kPairPack` of `matrix`, for the sake of `product`.
ir::Value add_pack(ir::Graph& graph, ir::Value matrix, const ir::Node& product);

}  // namespace plait::cpu
