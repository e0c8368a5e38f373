#include "plait/ops/nan_reduction.h"

#include <cmath>

#include "ops/reals.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/math.h"
#include "plait/ops/reduction.h"

namespace plait {
namespace {

Tensor nan_as(const Tensor& x, double value) {
  return is_float(x.dtype()) ? where(isnan(x), value, x) : x;
}

Tensor unless_all_nan(const Tensor& result, const Tensor& x, const Axes& axes, bool keepdims) {
  return is_float(x.dtype()) ? where(all(isnan(x), axes, keepdims), std::nan(""), result) : result;
}

/// The mean of the `terms` where `x` is a number.
Tensor mean_of_numbers(const Tensor& terms, const Tensor& x, const Axes& axes, bool keepdims) {
  const Tensor is_number = ~isnan(x);
  return sum(where(is_number, terms, 0), axes, keepdims) / sum(is_number, axes, keepdims);
}

Tensor variance_of_numbers(std::string_view op, const Tensor& x, const Axes& axes, bool keepdims) {
  const Tensor wide = ops::widened(ops::as_float(op, x));
  const Tensor centre = mean_of_numbers(wide, x, ops::checked_axes(op, x, axes), keep_dims);
  return mean_of_numbers(square(where(isnan(x), 0, wide - centre)), x, axes, keepdims);
}

Tensor first_match(const Tensor& x, const Tensor& extreme, int axis, bool keepdims) {
  const Tensor matches = x == extreme;
  return where(any(matches, axis, keepdims), argmax(matches, axis, keepdims), -1);
}

}  // namespace

Tensor nansum(const Tensor& x, const Axes& axes, bool keepdims) {
  return sum(nan_as(x, 0), ops::checked_axes("nansum", x, axes), keepdims);
}

Tensor nanprod(const Tensor& x, const Axes& axes, bool keepdims) {
  return prod(nan_as(x, 1), ops::checked_axes("nanprod", x, axes), keepdims);
}

Tensor nanmean(const Tensor& x, const Axes& axes, bool keepdims) {
  const Tensor wide = ops::widened(ops::as_float("nanmean", x));
  return ops::narrowed(mean_of_numbers(wide, x, ops::checked_axes("nanmean", x, axes), keepdims),
                       x.dtype());
}

Tensor nanvar(const Tensor& x, const Axes& axes, bool keepdims) {
  return ops::narrowed(variance_of_numbers("nanvar", x, axes, keepdims), x.dtype());
}

Tensor nanstd(const Tensor& x, const Axes& axes, bool keepdims) {
  return ops::narrowed(sqrt(variance_of_numbers("nanstd", x, axes, keepdims)), x.dtype());
}

Tensor nanmin(const Tensor& x, const Axes& axes, bool keepdims) {
  const Ints along = ops::checked_axes("nanmin", x, axes);
  return unless_all_nan(min(nan_as(x, HUGE_VAL), along, keepdims), x, along, keepdims);
}

Tensor nanmax(const Tensor& x, const Axes& axes, bool keepdims) {
  const Ints along = ops::checked_axes("nanmax", x, axes);
  return unless_all_nan(max(nan_as(x, -HUGE_VAL), along, keepdims), x, along, keepdims);
}

Tensor nanargmin(const Tensor& x, int axis, bool keepdims) {
  axis = ops::checked_axis("nanargmin", x, axis);
  return first_match(x, nanmin(x, axis, keep_dims), axis, keepdims);
}

Tensor nanargmax(const Tensor& x, int axis, bool keepdims) {
  axis = ops::checked_axis("nanargmax", x, axis);
  return first_match(x, nanmax(x, axis, keep_dims), axis, keepdims);
}

Tensor nancumsum(const Tensor& x, int axis) {
  return cumsum(nan_as(x, 0), ops::checked_axis("nancumsum", x, axis));
}

Tensor nancumprod(const Tensor& x, int axis) {
  return cumprod(nan_as(x, 1), ops::checked_axis("nancumprod", x, axis));
}

}  // namespace plait
