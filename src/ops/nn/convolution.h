// A convolution and its two gradients, each of which a trace keeps whole. All are linear in each
// operand, and so are each other's gradients. See `ir::kConvolution` for their operands.
#pragma once

#include "ir/primitive.h"
#include "plait/tensor.h"

namespace plait::ops {

// `where` has the window and the starts.
Tensor convolve(const Tensor& image, const Tensor& filter, const ir::Attributes& where);
Tensor convolve_for_filter(const Tensor& image, const Tensor& values, const ir::Attributes& where);
Tensor convolve_for_image(const Tensor& values, const Tensor& filter, const Shape& image,
                          const ir::Attributes& where);

}  // namespace plait::ops
