// Ops on images, which are (height, width, channels) or, if `channels_first`, (channels, height,
// width). A batch axis may come before those. All sizes but the channels' may be symbolic.
#pragma once

#include "plait/tensor.h"

namespace plait::image {

/// Keeps the dtype. An image with one channel stays as it is.
Tensor rgb_to_grayscale(const Tensor& images, bool channels_first = false);
/// Hue and saturation run from 0 to 1.
Tensor rgb_to_hsv(const Tensor& images, bool channels_first = false);
Tensor hsv_to_rgb(const Tensor& images, bool channels_first = false);

// Filters take what lies outside the image as zero.

/// `size` and `sigma` have an entry for the height and one for the width, or one for both.
Tensor gaussian_blur(const Tensor& images, const Ints& size, const Tensor& sigma,
                     bool channels_first = false);
/// Adds a last axis, with the vertical and the horizontal slope.
Tensor sobel_edges(const Tensor& images, bool channels_first = false);

/// The peak signal-to-noise ratio of two tensors of one shape, in decibels.
Tensor psnr(const Tensor& a, const Tensor& b, const Tensor& peak);

enum class Interpolation : uint8_t { Nearest, Linear, Cubic, Lanczos3, Lanczos5 };

/// What is done to an image whose proportions are not the ones wanted.
enum class Fit : uint8_t { Stretch, Crop, Pad };

struct ResizeOptions {
  Interpolation interpolation = Interpolation::Linear;
  /// Widens the kernel when shrinking, so that every pixel counts.
  bool antialias = false;
  Fit fit = Fit::Stretch;
  Tensor padding = 0;
  bool channels_first = false;
};

/// A pixel's centre is half a pixel from its edge. Unless the nearest is taken, integers give
/// float32.
Tensor resize(const Tensor& images, const Dim& height, const Dim& width,
              const ResizeOptions& options = {});

/// Moves position p along the i-th of `axes` to p * scale[i] + translation[i], in a tensor of
/// `shape`. What no element moves to is zero.
Tensor scale_and_translate(const Tensor& x, const Shape& shape, const Tensor& scale,
                           const Tensor& translation, const Ints& axes,
                           Interpolation interpolation = Interpolation::Linear,
                           bool antialias = true);

/// What lies beyond an edge of a b c: k k k, c c c, a b c, b a b, or c b a.
enum class Fill : uint8_t { Constant, Nearest, Wrap, Mirror, Reflect };

/// How a value between elements, or outside them, is found. Results keep their dtype.
struct Sampling {
  /// Nearest or linear.
  Interpolation interpolation = Interpolation::Linear;
  Fill fill = Fill::Constant;
  Tensor constant = 0;
};

/// `x` at real positions. The first axis of `coordinates` has an entry for each axis of `x`.
Tensor map_coordinates(const Tensor& x, const Tensor& coordinates, const Sampling& sampling = {});

/// With the transform (a, b, c, d, e, f, g, h), one or one for each image, the pixel at (x, y)
/// comes from (ax + by + c, dx + ey + f) / (gx + hy + 1).
Tensor affine_transform(const Tensor& images, const Tensor& transform,
                        const Sampling& sampling = {}, bool channels_first = false);
/// The transform that moves four points (x, y) to four others. Both are (4, 2) or (batch, 4, 2).
Tensor homography(const Tensor& start_points, const Tensor& end_points);
/// `affine_transform` with the `homography` of the points.
Tensor perspective_transform(const Tensor& images, const Tensor& start_points,
                             const Tensor& end_points, const Sampling& sampling = {},
                             bool channels_first = false);

/// Shifts each pixel by `alpha * sigma` times standard normal noise that is blurred by `sigma`.
/// `key` is that of a random op.
Tensor elastic_transform(const Tensor& images, const Tensor& key, const Tensor& alpha, double sigma,
                         const Sampling& sampling = {}, bool channels_first = false);

}  // namespace plait::image
