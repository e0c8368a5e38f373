// Colour spaces, filters, and the noise between two images.
#include <limits>

#include "ir/rules/rules.h"
#include "ops/image/support.h"
#include "plait/ops/creation.h"
#include "plait/ops/image.h"
#include "plait/ops/math.h"
#include "plait/ops/nn_activations.h"
#include "plait/ops/nn_windows.h"
#include "plait/ops/reduction.h"

namespace plait::image {
namespace {

Tensors colour_planes(std::string_view op, const Batch& batch) {
  if (!decide(batch.channels() == 3)) {
    fail("{}: Invalid channel size: a colour image has 3 channels, not {}.", op, batch.channels());
  }
  return unstack(ops::as_real(op, batch.pixels()), 3);
}

/// `convert` takes three planes and gives three.
template <class Convert>
Tensor recoloured(std::string_view op, const Tensor& images, bool channels_first,
                  const Convert& convert) {
  const Batch batch(op, images, channels_first);
  if (!is_float(images.dtype())) {
    fail("{}: Invalid images dtype: expected float dtype. Cast the {} first.", op, images.dtype());
  }
  const Tensors planes = colour_planes(op, batch);
  return batch.as_given(astype(stack(convert(planes[0], planes[1], planes[2]), 3), images.dtype()));
}

/// Slides one vector down each plane, and another across it.
Tensor filtered(const Tensor& pixels, const Tensor& down, const Tensor& across) {
  const auto pass = [](const Tensor& x, const Tensor& taps, const Dim& rows, const Dim& columns) {
    const Tensor kernel = reshape(astype(taps, x.dtype()), {rows, columns, 1, 1});
    return depthwise_conv(x, broadcast_to(kernel, {rows, columns, x.shape()[3], 1}),
                          {.padding = Padding::Same});
  };
  return pass(pass(pixels, down, down.shape()[0], 1), across, 1, across.shape()[0]);
}

}  // namespace

Tensor rgb_to_grayscale(const Tensor& images, bool channels_first) {
  constexpr std::string_view kOp = "rgb_to_grayscale";
  const Batch batch(kOp, images, channels_first);
  if (decide(batch.channels() == 1)) return images;
  if (!decide(batch.channels() == 3)) {
    fail("{}: Invalid channel size: expected 3 (RGB) or 1 (Grayscale). It is {}.", kOp,
         batch.channels());
  }
  const Tensors rgb = colour_planes(kOp, batch);
  // The luma of ITU-R BT.601, as TensorFlow rounds it.
  const Tensor luma = 0.2989 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2];
  return batch.as_given(astype(expand_dims(luma, 3), images.dtype()));
}

Tensor rgb_to_hsv(const Tensor& images, bool channels_first) {
  const auto convert = [](const Tensor& red, const Tensor& green, const Tensor& blue) {
    const Tensor value = maximum(maximum(red, green), blue);
    const Tensor chroma = value - minimum(minimum(red, green), blue);
    // Dividing by less would overflow, at least in the gradient.
    constexpr double kLeast = std::numeric_limits<float>::epsilon();
    const Tensor is_lit = value >= kLeast;
    const Tensor is_coloured = chroma >= kLeast;
    const Tensor spread = where(is_coloured, chroma, 1);
    const Tensor sixths =
        where(value == red, (green - blue) / spread,
              where(value == green, (blue - red) / spread + 2, (red - green) / spread + 4));
    return Tensors{where(is_coloured, where(sixths < 0, sixths + 6, sixths) / 6, 0),
                   where(is_lit, chroma / where(is_lit, value, 1), 0), value};
  };
  return recoloured("rgb_to_hsv", images, channels_first, convert);
}

Tensor hsv_to_rgb(const Tensor& images, bool channels_first) {
  const auto convert = [](const Tensor& hue, const Tensor& saturation, const Tensor& value) {
    const Tensor sixths = (hue - floor(hue)) * 6;
    const auto shade = [&](const Tensor& pure) {
      return value * (1 - saturation + saturation * clip(pure, 0, 1));
    };
    return Tensors{shade(abs(sixths - 3) - 1), shade(2 - abs(sixths - 2)),
                   shade(2 - abs(sixths - 4))};
  };
  return recoloured("hsv_to_rgb", images, channels_first, convert);
}

Tensor gaussian_blur(const Tensor& images, const Ints& size, const Tensor& sigma,
                     bool channels_first) {
  constexpr std::string_view kOp = "gaussian_blur";
  const Batch batch(kOp, images, channels_first);
  const int last = static_cast<int>(size.size()) - 1;
  if (last < 0 || last > 1 || size[0] < 1 || size[last] < 1) {
    fail("{}: the kernel's size must be one or two positive numbers, not {}.", kOp, size);
  }
  if (sigma.rank() > 1 || decide(product(sigma.shape()) > 2)) {
    fail("{}: sigma must be one or two numbers, not of the shape {}.", kOp, sigma.shape());
  }
  return batch.as_given(ops::in_real(kOp, batch.pixels(), [&](const Tensor& pixels) {
    const Tensors spreads = unstack(broadcast_to(astype(sigma, pixels.dtype()), {2}));
    const auto bell = [&](int64_t taps, const Tensor& spread) {
      const Tensor offsets = arange(taps, pixels.dtype()) - static_cast<double>(taps - 1) / 2;
      return softmax(-0.5 * square(offsets / spread));
    };
    return filtered(pixels, bell(size[0], spreads[0]), bell(size[last], spreads[1]));
  }));
}

Tensor sobel_edges(const Tensor& images, bool channels_first) {
  constexpr std::string_view kOp = "sobel_edges";
  const Batch batch(kOp, images, channels_first);
  const Tensor slope = Tensor::from(std::vector<float>{-1, 0, 1}, {3});
  const Tensor smooth = Tensor::from(std::vector<float>{1, 2, 1}, {3});
  return batch.as_given(ops::in_real(kOp, batch.pixels(), [&](const Tensor& pixels) {
    return stack({filtered(pixels, slope, smooth), filtered(pixels, smooth, slope)}, 4);
  }));
}

Tensor psnr(const Tensor& a, const Tensor& b, const Tensor& peak) {
  if (!ir::decide_equal(a.shape(), b.shape())) {
    fail("psnr: the shapes {} and {} must match.", a.shape(), b.shape());
  }
  const Tensor noise = mean(square(ops::as_real("psnr", a) - ops::as_real("psnr", b)));
  const Tensor decibels = 20 * log10(astype(peak, noise.dtype())) - 10 * log10(noise);
  return ops::narrowed(decibels, result_type(std::array{a, b}));
}

}  // namespace plait::image
