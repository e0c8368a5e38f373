// The rules of the matrix product, in parts that the back ends' own forms of it share.
#pragma once

#include <limits>

#include "ir/rules/rules.h"

namespace plait::ir {

// The names of the Composites that are a convolution and its two gradients. Each has a `window`,
// and as `starts` the padding before each of its axes and then the positions along each. A filter
// is a matrix of taps and channels by filters, and values are a matrix of positions by filters.
/// An image and a filter, to values.
inline constexpr std::string_view kConvolution = "convolution";
/// An image and values, to a filter.
inline constexpr std::string_view kConvolutionFilter = "convolution_filter_gradient";
/// Values and a filter, to an image.
inline constexpr std::string_view kConvolutionImage = "convolution_image_gradient";

// Those of attention. It has `attention`, and takes (batch, length, heads, width) arrays. The scale
// and the bias have the dtype that its products are made in.
inline constexpr std::string_view kAttention = "attention";
/// The same operands and the result's gradient, to those of the query, the key and the value.
inline constexpr std::string_view kAttentionGradients = "attention_gradients";
/// It is finite, so that a query which sees nothing gives the mean of the values and not NaN.
inline constexpr double kUnseenScore = -0.7 * std::numeric_limits<float>::max();

/// Checks the operands of the epilogue, for a product that gives `out`.
Types with_epilogue(InputTypes in, const Attributes& with, Type out);

/// The matrix of an image's patches, for a `window` and `starts` as above.
Type patches_of(const Type& image, const Attributes& with);

/// The patches of the first input, transposed, times the second.
Types infer_convolve_filter(InputTypes in, const Attributes& with);

/// The rows of a product with a packed matrix, or the images of a convolution.
Links link_rows(InputTypes in, const Type& out, const Attributes& with);

/// For each element of the result.
int64_t epilogue_flops(const Attributes& with);

// For a product whose right operand, packed or not, has the depth as its last axis but one.
double product_flops(Layouts in, const Layout& out, const Attributes& with);
ProductSizes sizes_of_product(InputTypes in, const Type& out, const Attributes& with);

// For a product of values that is folded into an image.
double convolve_back_flops(Layouts in, const Layout& out, const Attributes& with);
ProductSizes sizes_of_convolve_back(InputTypes in, const Type& out, const Attributes& with);

}  // namespace plait::ir
