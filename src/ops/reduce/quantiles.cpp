// Quantiles, and the statistics that are special cases of them.
#include <algorithm>
#include <cmath>

#include "ir/rules/rules.h"
#include "ops/reals.h"
#include "plait/autodiff.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/indexing.h"
#include "plait/ops/math.h"
#include "plait/ops/reduction.h"
#include "plait/ops/shape.h"
#include "plait/ops/statistics.h"
#include "trace/tensor_data.h"

namespace plait {
namespace {

Tensor interpolated(const Tensor& sorted, const Tensor& position, Between method) {
  const auto at = [&](const Tensor& index) {
    return take_along_axis(sorted, astype(index, DType::Int64), -1);
  };
  if (method == Between::Lower) return at(floor(position));
  if (method == Between::Higher) return at(ceil(position));
  if (method == Between::Nearest) return at(rint(position));
  const Tensor low = at(floor(position));
  const Tensor high = at(ceil(position));
  if (method == Between::Midpoint) return low / 2 + high / 2;
  const Tensor weight = astype(position - floor(position), low.dtype());
  // An infinity times a weight of zero would be NaN.
  return where(weight == 0, low, low * (1 - weight) + high * weight);
}

Tensor quantiles(std::string_view op, const Tensor& x, const Tensor& q, const Axes& axes,
                 Between method, bool keepdims, bool skips_nan) {
  const Ints along = ops::checked_axes(op, x, axes);
  const int kept = x.rank() - along.size();
  const Tensor moved =
      moveaxis(ops::widened(ops::as_float(op, x)), along, Ints::range(kept, x.rank()));
  const Shape rest = ops::head(moved.shape(), kept);
  const Dim length = product(ops::tail(moved.shape(), kept));
  const Shape shape = ops::joined(q.shape(), keepdims ? ops::with_ones_at(x.shape(), along) : rest);
  if (decide(length == 0)) return full(shape, std::nan(""), ops::float_dtype(op, {x}));
  const Tensor sorted = sort(reshape(moved, ops::joined(rest, {length})));
  const Tensor count = sum(~isnan(sorted), -1, keep_dims);
  const Tensor fraction = ravel(astype(q, DType::Float64));
  const Tensor is_valid =
      (fraction >= 0) & (fraction <= 1) & (skips_nan ? count > 0 : count == from_size(length));
  const Tensor exact = where(is_valid, fraction * (count - 1), 0);
  // A float32 of 0.1 is not a tenth, yet a tenth of the way along 11 elements is the second.
  const Tensor rounded = stop_gradient(astype(astype(exact, DType::Float32), DType::Float64));
  const bool is_coarse = q.dtype() != DType::Float64 && method != Between::Linear;
  const Tensor position = is_coarse ? where(exact < 0x1p23, rounded, exact) : exact;
  const Tensor values = where(is_valid, interpolated(sorted, position, method), std::nan(""));
  return ops::narrowed(reshape(moveaxis(values, {-1}, {0}), shape), x.dtype());
}

}  // namespace

Tensor quantile(const Tensor& x, const Tensor& q, const Axes& axes, Between method, bool keepdims) {
  return quantiles("quantile", x, q, axes, method, keepdims, false);
}

Tensor nanquantile(const Tensor& x, const Tensor& q, const Axes& axes, Between method,
                   bool keepdims) {
  return quantiles("nanquantile", x, q, axes, method, keepdims, true);
}

Tensor median(const Tensor& x, const Axes& axes, bool keepdims) {
  return quantiles("median", x, 0.5, axes, Between::Linear, keepdims, false);
}

Tensor nanmedian(const Tensor& x, const Axes& axes, bool keepdims) {
  return quantiles("nanmedian", x, 0.5, axes, Between::Linear, keepdims, true);
}

Tensor ptp(const Tensor& x, const Axes& axes, bool keepdims) {
  const Ints along = ops::checked_axes("ptp", x, axes);
  return max(x, along, keepdims) - min(x, along, keepdims);
}

}  // namespace plait
