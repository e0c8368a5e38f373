// Convolution and pooling, over any number of axes. An image is (batch, sizes..., channels), or
// (batch, channels, sizes...) if `channels_first`. Its sizes may be symbolic.
#pragma once

#include <optional>

#include "plait/tensor.h"

namespace plait {

enum class Padding : uint8_t {
  /// The window stays inside the image.
  Valid,
  /// There is a position for each stride, and any odd padding comes after the image.
  Same,
};

/// A list has one entry for each axis that the window slides along, or one for all.
struct WindowOptions {
  Ints strides = {1};
  Padding padding = Padding::Valid;
  Ints dilations = {1};
  bool channels_first = false;
};

/// `kernel` is (sizes..., channels in a group, filters). It is not flipped.
Tensor conv(const Tensor& x, const Tensor& kernel, const WindowOptions& options = {});
/// `kernel` is (sizes..., channels, filters for each channel).
Tensor depthwise_conv(const Tensor& x, const Tensor& kernel, const WindowOptions& options = {});
/// The transpose of `conv`. `kernel` is (sizes..., filters, channels).
Tensor conv_transpose(const Tensor& x, const Tensor& kernel, const WindowOptions& options = {},
                      const std::optional<Ints>& output_padding = {});

/// Padding takes no part in either. Of tied maxima, the first gets the gradient.
Tensor max_pool(const Tensor& x, const Ints& sizes, const WindowOptions& options);
Tensor average_pool(const Tensor& x, const Ints& sizes, const WindowOptions& options);

/// What the window covers, with zeros for padding: always (batch, positions..., taps, channels).
Tensor extract_patches(const Tensor& x, const Ints& sizes, const WindowOptions& options = {});
/// The transpose of `extract_patches`: an image of `image_sizes`, in which the patches add up.
Tensor sum_patches(const Tensor& patches, const Shape& image_sizes, const Ints& sizes,
                   const WindowOptions& options = {});

}  // namespace plait
