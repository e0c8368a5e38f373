// Bilinear resizing as one kernel of the host, for images that each have a size of their own.
#pragma once

#include "plait/tensor.h"

namespace plait::image {

/// From one image or a batch of uint8 or float32, to float32. It has no gradient, and the
/// bits are those of the ops that `resize` composes.
Tensor resize_on_host(const Tensor& images, const Dim& height, const Dim& width);

}  // namespace plait::image
