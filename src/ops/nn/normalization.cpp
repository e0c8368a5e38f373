#include "plait/ops/nn_normalization.h"

#include "ops/nn/support.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/reduction.h"
#include "plait/ops/shape.h"

namespace plait {
namespace {

using ops::in_real;

/// `values` in the dtype of `x`. If it has one axis for each of `axes`, they are moved there.
Tensor aligned(std::string_view op, const Tensor& values, const Tensor& x, const Ints& axes) {
  if (values.rank() != axes.size()) return astype(values, x.dtype());
  Shape shape(x.rank(), 1);
  int next = 0;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!axes.contains(axis)) continue;
    shape[axis] = values.shape()[next++];
    if (!proven(shape[axis] == 1) && !decide(shape[axis] == x.shape()[axis])) {
      fail("{}: {} does not match the axes {} of {}.", op, values.shape(), axes, x.shape());
    }
  }
  return reshape(astype(values, x.dtype()), shape);
}

}  // namespace

Moments moments(const Tensor& x, const Axes& axes, bool keepdims) {
  const Ints reduced = ops::checked_axes("moments", x, axes);
  const Tensor values = ops::as_real("moments", x);
  const Tensor centre = mean(values, reduced, keep_dims);
  const Tensor variance = mean(square(values - centre), reduced, keepdims);
  return {ops::narrowed(reshape(centre, variance.shape()), x.dtype()),
          ops::narrowed(variance, x.dtype())};
}

Tensor batch_normalization(const Tensor& x, const Tensor& mean, const Tensor& variance, int axis,
                           const std::optional<Tensor>& offset, const std::optional<Tensor>& scale,
                           const Tensor& epsilon) {
  constexpr std::string_view kOp = "batch_normalization";
  const Ints axes = {ops::checked_axis(kOp, x, axis)};
  return in_real(kOp, x, [&](const Tensor& v) {
    Tensor gain = rsqrt(aligned(kOp, variance, v, axes) + epsilon);
    if (scale) gain = gain * aligned(kOp, *scale, v, axes);
    const Tensor result = (v - aligned(kOp, mean, v, axes)) * gain;
    return offset ? result + aligned(kOp, *offset, v, axes) : result;
  });
}

Tensor layer_normalization(const Tensor& x, const std::optional<Tensor>& scale,
                           const std::optional<Tensor>& offset, const Axes& axes,
                           const Tensor& epsilon) {
  constexpr std::string_view kOp = "layer_normalization";
  const Ints reduced = ops::checked_axes(kOp, x, axes);
  return in_real(kOp, x, [&](const Tensor& v) {
    const Tensor centred = v - mean(v, reduced, keep_dims);
    Tensor result = rms_normalization(centred, {}, reduced, epsilon);
    if (scale) result = result * aligned(kOp, *scale, v, reduced);
    return offset ? result + aligned(kOp, *offset, v, reduced) : result;
  });
}

Tensor rms_normalization(const Tensor& x, const std::optional<Tensor>& scale, const Axes& axes,
                         const Tensor& epsilon) {
  constexpr std::string_view kOp = "rms_normalization";
  const Ints reduced = ops::checked_axes(kOp, x, axes);
  return in_real(kOp, x, [&](const Tensor& v) {
    const Tensor result = v * rsqrt(mean(square(v), reduced, keep_dims) + epsilon);
    return scale ? result * aligned(kOp, *scale, v, reduced) : result;
  });
}

Tensor l2_normalize(const Tensor& x, const Axes& axes, double epsilon) {
  const Ints reduced = ops::checked_axes("l2_normalize", x, axes);
  return in_real("l2_normalize", x, [&](const Tensor& v) {
    return v * rsqrt(maximum(sum(square(v), reduced, keep_dims), epsilon * epsilon));
  });
}

}  // namespace plait
