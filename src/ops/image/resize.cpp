// Resampling on a regular grid, one axis after another.
#include <algorithm>
#include <limits>
#include <numbers>

#include "ops/host_op.h"
#include "ops/image/bilinear.h"
#include "ops/image/support.h"
#include "plait/ops/creation.h"
#include "plait/ops/image.h"
#include "plait/ops/indexing.h"
#include "plait/ops/linalg.h"
#include "plait/ops/math.h"
#include "plait/ops/reduction.h"
#include "plait/ops/repetition.h"
#include "trace/trace.h"

namespace plait::image {
namespace {

int radius_of(Interpolation kernel) {
  switch (kernel) {
    case Interpolation::Cubic: return 2;
    case Interpolation::Lanczos3: return 3;
    case Interpolation::Lanczos5: return 5;
    default: return 1;
  }
}

Tensor weight_at(Interpolation kernel, const Tensor& distance) {
  const Tensor& d = distance;
  const int radius = radius_of(kernel);
  if (kernel == Interpolation::Linear) return relu(1 - d);
  if (kernel == Interpolation::Cubic) {
    // Keys's kernel, with a = -1/2.
    const Tensor outer_lobe = where(d < 2, ((2.5 - 0.5 * d) * d - 4) * d + 2, 0);
    return where(d < 1, (1.5 * d - 2.5) * d * d + 1, outer_lobe);
  }
  const Tensor is_apart = d > 1e-3;
  const Tensor angle = std::numbers::pi * where(is_apart, d, 1);
  const Tensor lobes = radius * sin(angle) * sin(angle / radius) / square(angle);
  return where(is_apart, where(d < radius, lobes, 0), 1);
}

/// Output i is the input at (i + 1/2 - shift) * step - 1/2.
Tensor resampled(const Tensor& x, int axis, const Dim& count, const Tensor& step,
                 const Tensor& shift, Interpolation kernel, bool antialias) {
  const Dim& size = x.shape()[axis];
  const Tensor centres = expand_dims((arange(count, x.dtype()) + 0.5 - shift) * step - 0.5, 1);
  const auto normalized = [&](const Tensor& weights) {
    const Tensor total = sum(weights, 1, keep_dims);
    const Tensor counts = (abs(total) > 1000 * std::numeric_limits<float>::epsilon()) &
                          (centres >= -0.5) & (centres + 0.5 <= from_size(size));
    return where(counts, weights / where(counts, total, 1), 0);
  };
  if (antialias) {
    // The kernel's width depends on `step`, so every input gets a weight.
    const Tensor distances = abs(centres - arange(size, x.dtype())) / maximum(step, 1);
    const Tensor weights = normalized(weight_at(kernel, distances));
    return moveaxis(ops::exact_matmul(moveaxis(x, {axis}, {-1}), swapaxes(weights, 0, 1)), {-1},
                    {axis});
  }
  const int radius = radius_of(kernel);
  const Tensor taps = astype(floor(centres), DType::Int64) + arange(1 - radius, radius + 1, 1);
  const Tensor inside = clip(taps, 0, from_size(size - 1));
  const Tensor weights = normalized(
      where(taps == inside, weight_at(kernel, abs(centres - astype(taps, x.dtype()))), 0));
  Shape along(x.rank() - axis, 1);
  along[0] = count;
  const Tensors places = unstack(inside, 1);
  const Tensors shares = unstack(weights, 1);
  Tensor total;
  for (size_t tap = 0; tap < places.size(); ++tap) {
    const Tensor part = take(x, places[tap], axis) * reshape(shares[tap], along);
    total = total.has_value() ? total + part : part;
  }
  return total;
}

/// Crops or pads equally on both sides, to the proportions of `height` and `width`.
Tensor fitted(const Batch& batch, const Dim& height, const Dim& width,
              const ResizeOptions& options) {
  if (options.fit == Fit::Stretch) return batch.pixels();
  const Dim rows = floor_div(batch.width() * height, width);
  const Dim columns = floor_div(batch.height() * width, height);
  if (options.fit == Fit::Pad) {
    const Dim above = floor_div(max(rows - batch.height(), 0), 2);
    const Dim beside = floor_div(max(columns - batch.width(), 0), 2);
    return pad(batch.pixels(), {{0, 0}, {above, above}, {beside, beside}, {0, 0}},
               PadMode::Constant, astype(options.padding, batch.pixels().dtype()));
  }
  const auto middle = [](const Dim& size, const Dim& wanted) {
    const Dim kept = max(min(size, wanted), 1);
    const Dim start = floor_div(size - kept, 2);
    return Slice{start, start + kept};
  };
  return subscript(batch.pixels(),
                   {Slice{}, middle(batch.height(), rows), middle(batch.width(), columns)});
}

/// The composed ops can be fused, differentiated, exported and run on a GPU. Where none of that
/// happens one kernel is quicker, above all if each image has another size.
bool prefers_host_kernel(const Tensor& x, const ResizeOptions& options) {
  if (options.interpolation != Interpolation::Linear || options.antialias) return false;
  if (ops::InputPipelineScope::current() != nullptr) {
    return x.dtype() == DType::UInt8 || (x.dtype() == DType::Float32 && !context().is_taping());
  }
  return x.dtype() == DType::UInt8 && context().trace == nullptr && x.device() == Device::Cpu &&
         default_device() == Device::Cpu;
}

}  // namespace

Tensor resize(const Tensor& images, const Dim& height, const Dim& width,
              const ResizeOptions& options) {
  constexpr std::string_view kOp = "resize";
  const Batch batch(kOp, images, options.channels_first);
  if (decide(height < 1) || decide(width < 1)) {
    fail("{}: the new height and width must be positive, not {} and {}.", kOp, height, width);
  }
  const bool is_nearest = options.interpolation == Interpolation::Nearest;
  Tensor x = fitted(batch, height, width, options);
  if (prefers_host_kernel(x, options)) {
    const bool is_as_given = options.fit == Fit::Stretch && !options.channels_first;
    return is_as_given ? resize_on_host(images, height, width)
                       : batch.as_given(resize_on_host(x, height, width));
  }
  if (!is_nearest) x = ops::as_real(kOp, x);
  for (const auto& [axis, count] : {std::pair(1, height), std::pair(2, width)}) {
    const Dim size = x.shape()[axis];
    if (proven(size == count)) continue;
    if (is_nearest) {
      const Tensor twice = (2 * arange(count) + 1) * from_size(size);
      x = take(x, floor_divide(twice, from_size(2 * count)), axis);
    } else {
      const Tensor step = astype(from_size(size), x.dtype()) / from_size(count);
      x = resampled(x, axis, count, step, 0, options.interpolation,
                    options.antialias && !proven(size <= count));
    }
  }
  return batch.as_given(ops::narrowed(x, images.dtype()));
}

Tensor scale_and_translate(const Tensor& x, const Shape& shape, const Tensor& scale,
                           const Tensor& translation, const Ints& axes, Interpolation interpolation,
                           bool antialias) {
  constexpr std::string_view kOp = "scale_and_translate";
  const Ints along = ops::checked_axes(kOp, x, axes);
  if (interpolation == Interpolation::Nearest) fail("{}: the method cannot be 'nearest'.", kOp);
  for (const Tensor& factors : {scale, translation}) {
    if (factors.rank() != 1 || !decide(factors.shape()[0] == along.size())) {
      fail("{}: the scale and the translation need a number for each of {}, not the shape {}.", kOp,
           axes, factors.shape());
    }
  }
  bool fits = std::ssize(shape) == x.rank();
  for (int axis = 0; fits && axis < x.rank(); ++axis) {
    fits = std::ranges::count(along, axis) > 0 || decide(shape[axis] == x.shape()[axis]);
  }
  if (!fits) fail("{}: {} cannot become {} by changing the axes {}.", kOp, x.shape(), shape, axes);
  return ops::in_real(kOp, x, [&](Tensor y) {
    const Tensors steps = unstack(1 / astype(scale, y.dtype()));
    const Tensors shifts = unstack(astype(translation, y.dtype()));
    for (int i = 0; i < std::ssize(steps); ++i) {
      const auto axis = static_cast<int>(along[i]);
      y = resampled(y, axis, shape[axis], steps[i], shifts[i], interpolation, antialias);
    }
    return y;
  });
}

}  // namespace plait::image
