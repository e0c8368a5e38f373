// A window that slides over the axes between the first and the last: the batch and the channels.
#pragma once

#include "plait/ints.h"

namespace plait {

/// Each has an entry for each of those axes. The window's places are its taps, in row-major order.
struct Window {
  Ints sizes;
  Ints strides;
  Ints dilations;

  bool operator==(const Window&) const = default;
};

/// With the operands of each. "Values" have the image's batch and channels at each position.
enum class Slide : uint8_t {
  /// An image, to (batch, positions..., taps, channels), with zeros for padding.
  Unfold,
  /// Such patches, summed into an image.
  Fold,
  /// An image, to the maximum at each position. Padding takes no part.
  Max,
  /// An image, its maxima, and values, each of which is added where its maximum first occurs.
  Route,
  /// An image and a filter, (taps, channels), to their sum of products at each position.
  Dot,
  /// Values and a filter, to an image: the transpose of `Dot`.
  Spread,
  /// An image and values, to a filter: their products, summed over the batch and the positions.
  Filter,
};

/// A window on an image of concrete sizes.
struct Sliding {
  Window window;
  /// The padding before each axis. What the window reaches after an axis is padding too.
  Ints before;
  /// The sizes of the whole image, and the number of positions along each of the window's axes.
  Ints image;
  Ints positions;
};

}  // namespace plait
