// Kinks are written with `where`, which fixes the slope there to the one that JAX chooses.
#include "plait/ops/nn_activations.h"

#include <limits>
#include <numbers>

#include "ops/nn/support.h"
#include "plait/autodiff.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/reduction.h"
#include "plait/ops/shape.h"

namespace plait {
namespace {

using ops::in_real;

/// Subtracting the maximum keeps exp from overflowing; it cancels in the gradient.
Tensor peak(std::string_view op, const Tensor& x, const Axes& axes) {
  return stop_gradient(max(x, ops::checked_axes(op, x, axes), keep_dims));
}

}  // namespace

Tensor relu6(const Tensor& x) { return where(x >= 6, 6, relu(x)); }

Tensor leaky_relu(const Tensor& x, const Tensor& negative_slope) {
  return where(x >= 0, x, x * negative_slope);
}

Tensor elu(const Tensor& x, const Tensor& alpha) {
  // The branch not taken must stay finite, or its zero gradient turns into NaN.
  const Tensor positive = x > 0;
  return where(positive, x, alpha * expm1(where(positive, 0, x)));
}

Tensor celu(const Tensor& x, const Tensor& alpha) {
  const Tensor positive = x > 0;
  return where(positive, x, alpha * expm1(where(positive, 0, x) / alpha));
}

Tensor selu(const Tensor& x) {
  // The constants for which zero mean and unit variance are a fixed point.
  return in_real("selu", x,
                 [](const Tensor& v) { return 1.0507009873554805 * elu(v, 1.6732632423543772); });
}

Tensor gelu(const Tensor& x, bool approximate) {
  return in_real("gelu", x, [approximate](const Tensor& v) {
    constexpr double kRootOfTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    const Tensor curve = approximate ? tanh(kRootOfTwoOverPi * (v + 0.044715 * (v * v * v)))
                                     : erf(v * (1 / std::numbers::sqrt2));
    return v * (0.5 * (1 + curve));
  });
}

Tensor silu(const Tensor& x) { return x * sigmoid(x); }

Tensor glu(const Tensor& x, int axis) {
  axis = ops::checked_axis("glu", x, axis);
  const Dim& length = x.shape()[axis];
  if (!decide(mod(length, 2) == 0)) fail("glu: axis {} of {} has an odd length.", axis, x.shape());
  const Dim half = floor_div(length, 2);
  return slice(x, axis, 0, half) * sigmoid(slice(x, axis, half, half));
}

Tensor softplus(const Tensor& x) {
  return in_real("softplus", x,
                 [](const Tensor& v) { return relu(v) + log1p(exp(where(v > 0, -v, v))); });
}

Tensor sparse_plus(const Tensor& x) {
  return where(x <= -1, 0.0, where(x >= 1, x, square(x + 1.0) * 0.25));
}

Tensor squareplus(const Tensor& x, const Tensor& b) {
  return in_real("squareplus", x, [&](const Tensor& v) { return (v + sqrt(v * v + b)) * 0.5; });
}

Tensor softsign(const Tensor& x) { return x / (abs(x) + 1.0); }
Tensor log_sigmoid(const Tensor& x) {
  return in_real("log_sigmoid", x, [](const Tensor& v) { return -softplus(-v); });
}
Tensor sparse_sigmoid(const Tensor& x) { return 0.5 * minimum(maximum(x + 1.0, 0), 2); }
Tensor hard_sigmoid(const Tensor& x) { return relu6(x + 3.0) / 6; }
Tensor hard_silu(const Tensor& x) { return x * hard_sigmoid(x); }
Tensor hard_tanh(const Tensor& x) { return where(x > 1, 1, where(x < -1, -1, x)); }

Tensor tanh_shrink(const Tensor& x) { return x - tanh(x); }

Tensor soft_shrink(const Tensor& x, const Tensor& threshold) {
  return where(abs(x) <= threshold, 0, x - sign(x) * threshold);
}

Tensor hard_shrink(const Tensor& x, const Tensor& threshold) {
  return where(abs(x) <= threshold, 0, x);
}

Tensor threshold(const Tensor& x, const Tensor& limit, const Tensor& otherwise) {
  return where(x > limit, x, otherwise);
}

Tensor softmax(const Tensor& x, const Axes& axes) {
  return in_real("softmax", x, [&](const Tensor& v) {
    const Tensor weights = exp(v - peak("softmax", v, axes));
    // One division for each sum, forward and back, in place of several for each element.
    return weights * (1 / sum(weights, axes, keep_dims));
  });
}

Tensor log_softmax(const Tensor& x, const Axes& axes) {
  return in_real("log_softmax", x, [&](const Tensor& v) {
    const Tensor shifted = v - peak("log_softmax", v, axes);
    return shifted - log(sum(exp(shifted), axes, keep_dims));
  });
}

Tensor logsumexp(const Tensor& x, const Axes& axes, bool keepdims) {
  return in_real("logsumexp", x, [&](const Tensor& v) {
    // An infinite maximum is the answer, and subtracting it would give NaN.
    const Tensor top = peak("logsumexp", v, axes);
    const Tensor shift = where(abs(top) < std::numeric_limits<double>::infinity(), top, 0);
    const Tensor total = sum(exp(v - shift), axes, keepdims);
    return log(total) + reshape(shift, total.shape());
  });
}

Tensor sparsemax(const Tensor& x, int axis) {
  axis = ops::checked_axis("sparsemax", x, axis);
  return in_real("sparsemax", x, [axis](const Tensor& v) {
    const Tensor rows = swapaxes(v, axis, -1);
    const Tensor descending = ops::gather(rows, argsort(-rows), rows.rank() - 1);
    const Tensor place = arange(rows.shape().back(), rows.dtype()) + 1;
    const Tensor kept = descending * place > cumsum(descending, -1) - 1;
    const Tensor cut = (sum(where(kept, descending, 0), -1, keep_dims) - 1) /
                       sum(astype(kept, rows.dtype()), -1, keep_dims);
    return swapaxes(relu(rows - cut), axis, -1);
  });
}

}  // namespace plait
