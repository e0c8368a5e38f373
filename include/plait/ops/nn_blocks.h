// Ops that cut images into blocks, and pool or rearrange those. Images are as in nn_windows.h.
#pragma once

#include "plait/tensor.h"

namespace plait {

// Along an axis of n elements, output i of m covers floor(i n / m) up to ceil((i + 1) n / m).
// `sizes` has an m for each axis, or one for all.
Tensor adaptive_average_pool(const Tensor& x, const Shape& sizes, bool channels_first = false);
Tensor adaptive_max_pool(const Tensor& x, const Shape& sizes, bool channels_first = false);

/// Each list has an entry for the height and one for the width, or one for both.
struct BlockOptions {
  Ints dilations = {1};
  /// Zeros, on both sides.
  Ints padding = {0};
  Ints strides = {1};
};

/// From (batch, channels, height, width) to (batch, channels * taps, positions).
Tensor unfold(const Tensor& x, const Ints& sizes, const BlockOptions& options = {});
/// The transpose of `unfold`: blocks add up where they overlap.
Tensor fold(const Tensor& blocks, const Shape& image_sizes, const Ints& sizes,
            const BlockOptions& options = {});

/// Spreads each pixel's channels over a square of `block` by `block` pixels.
Tensor depth_to_space(const Tensor& x, int64_t block, bool channels_first = false);
/// The inverse of `depth_to_space`.
Tensor space_to_depth(const Tensor& x, int64_t block, bool channels_first = false);

}  // namespace plait
