#include "plait/ops/statistics.h"

#include <algorithm>

#include "ir/rules/rules.h"
#include "ops/support.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/indexing.h"
#include "plait/ops/reduction.h"
#include "plait/ops/shape.h"

namespace plait {
namespace {

/// At least 32 bits wide.
Tensor wide_variance(std::string_view op, const Tensor& x, const Axes& axes, bool keepdims,
                     int64_t ddof) {
  const Dim count = product(ops::sizes_at(x.shape(), ops::checked_axes(op, x, axes)));
  const Tensor wide = ops::widened(ops::promoted(op, {&x, 1}, true)[0]);
  return sum(square(wide - mean(wide, axes, keep_dims)), axes, keepdims) /
         from_size(max(count - ddof, 0));
}

/// `weights`, with the shape of `x`.
Tensor spread(const Tensor& weights, const Tensor& x, const Axes& axes) {
  const Ints along = ops::checked_axes("average", x, axes);
  const Shape wanted = weights.rank() == x.rank() ? x.shape() : ops::sizes_at(x.shape(), along);
  if (!ir::decide_equal(weights.shape(), wanted)) {
    fail("average: the weights {} do not suit the axes {} of {}.", weights.shape(), along,
         x.shape());
  }
  if (weights.rank() == x.rank()) return weights;
  Shape shape = weights.shape();
  shape.resize(x.rank(), 1);
  return broadcast_to(moveaxis(reshape(weights, shape), Ints::range(0, along.size()), along),
                      x.shape());
}

}  // namespace

Tensor var(const Tensor& x, const Axes& axes, bool keepdims, int64_t ddof) {
  return ops::narrowed(wide_variance("var", x, axes, keepdims, ddof), x.dtype());
}

Tensor stddev(const Tensor& x, const Axes& axes, bool keepdims, int64_t ddof) {
  return ops::narrowed(sqrt(wide_variance("std", x, axes, keepdims, ddof)), x.dtype());
}

Tensor average(const Tensor& x, const Tensor& weights, const Axes& axes, bool keepdims) {
  if (!weights.has_value()) return mean(x, ops::checked_axes("average", x, axes), keepdims);
  const Tensors operands = ops::promoted("average", std::array{x, weights}, true);
  const Tensor each = spread(ops::widened(operands[1]), x, axes);
  const Tensor total = sum(ops::widened(operands[0]) * each, axes, keepdims);
  return ops::narrowed(total / sum(each, axes, keepdims), operands[0].dtype());
}

Tensor count_nonzero(const Tensor& x, const Axes& axes, bool keepdims) {
  return sum(astype(x, DType::Bool), ops::checked_axes("count_nonzero", x, axes), keepdims);
}

Tensor diff(const Tensor& x, int order, int axis) {
  if (order < 0) fail("diff: the order {} is negative.", order);
  axis = ops::checked_axis("diff", x, axis);
  Tensor result = x;
  for (int done = 1; done <= order && !proven(result.shape()[axis] == 0); ++done) {
    const Dim count = max(x.shape()[axis] - done, 0);
    const Tensor later = slice(result, axis, 1, count);
    const Tensor earlier = slice(result, axis, 0, count);
    result = x.dtype() == DType::Bool ? later != earlier : later - earlier;
  }
  return result;
}

}  // namespace plait
