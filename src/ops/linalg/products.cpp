#include "plait/ops/products.h"

#include <algorithm>

#include "ops/reals.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/linalg.h"
#include "plait/ops/math.h"
#include "plait/ops/reduction.h"
#include "plait/ops/shape.h"
#include "plait/ops/statistics.h"

namespace plait {
namespace {

/// At least 32 bits wide, and always a matrix.
Tensor covariances(std::string_view op, const Tensor& x) {
  if (x.rank() > 2) fail("{}: needs a vector or a matrix, not the shape {}.", op, x.shape());
  Tensor rows = ops::widened(ops::as_float(op, x));
  if (x.rank() < 2) rows = expand_dims(ravel(rows), 0);
  const Tensor centred = rows - mean(rows, 1, keep_dims);
  return matmul(centred, transpose(centred)) / from_size(max(rows.shape()[1] - 1, 0));
}

Tensor scalar_if_single(const Tensor& matrix, DType dtype) {
  return ops::narrowed(decide(matrix.shape()[0] == 1) ? reshape(matrix, {}) : matrix, dtype);
}

Tensors components(const Tensor& x, int axis) {
  axis = ops::checked_axis("cross", x, axis);
  if (!decide(x.shape()[axis] == 3) && !decide(x.shape()[axis] == 2)) {
    fail("cross: axis {} of {} must have 2 or 3 elements.", axis, x.shape());
  }
  return unstack(x, axis);
}

}  // namespace

Tensor inner(const Tensor& a, const Tensor& b) {
  return a.rank() == 0 || b.rank() == 0 ? a * b : tensordot(a, b, {-1}, {-1});
}

Tensor vdot(const Tensor& a, const Tensor& b) { return dot(ravel(a), ravel(b)); }

Tensor kron(const Tensor& a, const Tensor& b) {
  Shape coarse;
  Shape fine;
  Shape shape;
  for (int axis = -std::max(a.rank(), b.rank()); axis < 0; ++axis) {
    const auto size = [axis](const Tensor& x) {
      return x.rank() + axis < 0 ? Dim(1) : x.shape()[x.rank() + axis];
    };
    coarse.insert(coarse.end(), {size(a), 1});
    fine.insert(fine.end(), {1, size(b)});
    shape.push_back(size(a) * size(b));
  }
  const Tensors operands = ops::promoted("kron", std::array{a, b});
  return reshape(reshape(operands[0], coarse) * reshape(operands[1], fine), shape);
}

Tensor cross(const Tensor& a, const Tensor& b, int a_axis, int b_axis, int result_axis) {
  Tensors u = components(a, a_axis);
  Tensors v = components(b, b_axis);
  const auto minor_at = [&](int i, int j) { return u[i] * v[j] - u[j] * v[i]; };
  if (u.size() == 2 && v.size() == 2) return minor_at(0, 1);
  u.resize(3, zeros_like(u[0]));
  v.resize(3, zeros_like(v[0]));
  return stack({minor_at(1, 2), minor_at(2, 0), minor_at(0, 1)}, result_axis);
}

Tensor cdist(const Tensor& a, const Tensor& b) {
  if (a.rank() < 2 || b.rank() < 2 || !decide(a.shape().back() == b.shape().back())) {
    fail("cdist: {} and {} are not rows of one length.", a.shape(), b.shape());
  }
  const Tensors rows = ops::promoted("cdist", std::array{a, b}, true);
  const Tensor gaps =
      expand_dims(ops::widened(rows[0]), -2) - expand_dims(ops::widened(rows[1]), -3);
  return ops::narrowed(sqrt(sum(square(gaps), -1)), rows[0].dtype());
}

Tensor cov(const Tensor& x) { return scalar_if_single(covariances("cov", x), x.dtype()); }

Tensor corrcoef(const Tensor& x) {
  const Tensor matrix = covariances("corrcoef", x);
  const Tensor deviations = sqrt(diagonal(matrix));
  return scalar_if_single(clip(matrix / deviations / expand_dims(deviations, 1), -1, 1), x.dtype());
}

Tensor trapezoid(const Tensor& y, const Tensor& x, const Tensor& dx, int axis) {
  axis = ops::checked_axis("trapezoid", y, axis);
  const DType dtype = ops::float_dtype("trapezoid", {y, x.has_value() ? x : y});
  const Tensor heights = moveaxis(ops::widened(astype(y, dtype)), {axis}, {-1});
  Tensor widths = astype(x.has_value() ? x : dx, heights.dtype());
  if (x.has_value()) widths = diff(x.rank() == 1 ? widths : moveaxis(widths, {axis}, {-1}));
  const Dim count = max(y.shape()[axis] - 1, 0);
  const Tensor sides =
      slice(heights, -1, 0, count) + slice(heights, -1, y.shape()[axis] - count, count);
  return ops::narrowed(sum(sides * widths, -1) * 0.5, dtype);
}

}  // namespace plait
