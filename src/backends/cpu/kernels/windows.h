// The kernels that slide a window over contiguous images: (batch, sizes..., channels).
#pragma once

#include "backends/cpu/kernels/kernels.h"
#include "core/arithmetic.h"
#include "core/window.h"

namespace plait::cpu {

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

struct Sliding {
  Window window;
  /// The padding before each axis. What the window reaches after an axis is padding too.
  Ints before;
  /// The sizes of the whole image, and the number of positions along each of the window's axes.
  Ints image;
  Ints positions;
};

Kernel prepare_slide(Slide kind, DType dtype, const Sliding& sliding, int workers);

/// What `prepare_slide` gives for `Dot` and `Spread`.
Kernel prepare_depthwise(Slide kind, DType dtype, const Sliding& sliding, int workers);

/// Adds to a batch of images the patches of some of its lines, which are counted through the batch.
/// A line is the positions along the window's last axis.
using LineFolder = std::function<void(const std::byte* patches, Range lines, std::byte* images)>;
LineFolder prepare_line_folder(DType dtype, const Sliding& sliding);

}  // namespace plait::cpu
