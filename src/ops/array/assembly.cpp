#include "plait/ops/assembly.h"

#include <algorithm>

#include "ops/support.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/linalg.h"
#include "plait/ops/math.h"
#include "plait/ops/shape.h"

namespace plait {
namespace {

/// Joins the parts along `axis`, after giving those of each low rank the new axes listed for it.
Tensor join_raised(std::string_view op, Tensors parts, int axis,
                   const std::vector<Ints>& new_axes) {
  if (parts.empty()) fail("{}: needs at least one tensor.", op);
  for (Tensor& x : parts) {
    if (x.rank() < std::ssize(new_axes)) x = expand_dims(x, new_axes[x.rank()]);
  }
  return concatenate(parts, std::min(axis, parts[0].rank() - 1));
}

}  // namespace

Tensor hstack(const Tensors& parts) { return join_raised("hstack", parts, 1, {Ints{0}}); }
Tensor vstack(const Tensors& parts) { return join_raised("vstack", parts, 0, {{0, 1}, {0}}); }

Tensor dstack(const Tensors& parts) {
  return join_raised("dstack", parts, 2, {{0, 1, 2}, {0, 2}, {2}});
}

Tensor column_stack(const Tensors& parts) {
  return join_raised("column_stack", parts, 1, {{0, 1}, {1}});
}

Tensors array_split(const Tensor& x, int64_t count, int axis) {
  axis = ops::checked_axis("array_split", x, axis);
  if (count <= 0) fail("array_split: cannot cut {} into {} parts.", x.shape(), count);
  const Dim& length = x.shape()[axis];
  Shape bounds;
  for (int64_t i = 1; i < count; ++i) {
    bounds.push_back(floor_div(length, count) * i + min(mod(length, count), i));
  }
  return split_at(x, bounds, axis);
}

Tensor rot90(const Tensor& x, int64_t turns, const Ints& axes) {
  if (axes.size() != 2) fail("rot90: needs two axes, not {}.", axes);
  const Ints plane = ops::checked_axes("rot90", x, axes);
  const auto first = static_cast<int>(plane[0]);
  const auto second = static_cast<int>(plane[1]);
  switch ((turns % 4 + 4) % 4) {
    case 0: return x;
    case 1: return swapaxes(flip(x, second), first, second);
    case 2: return flip(x, plane);
    default: return swapaxes(flip(x, first), first, second);
  }
}

Tensor select(const Tensors& conditions, const Tensors& choices, const Tensor& otherwise) {
  if (conditions.empty() || conditions.size() != choices.size()) {
    fail("select: {} conditions do not suit {} choices.", conditions.size(), choices.size());
  }
  Tensors values = choices;
  values.push_back(otherwise);
  values = ops::promoted("select", values);
  Tensor result = values.back();
  for (size_t i = choices.size(); i-- > 0;) result = where(conditions[i], values[i], result);
  return result;
}

Tensors meshgrid(const Tensors& vectors, bool cartesian) {
  const size_t count = vectors.size();
  const auto axis_of = [&](size_t i) { return cartesian && count > 1 && i < 2 ? 1 - i : i; };
  Shape shape(count);
  for (size_t i = 0; i < count; ++i) shape[axis_of(i)] = product(vectors[i].shape());
  Tensors grids;
  for (size_t i = 0; i < count; ++i) {
    Shape line(count, 1);
    line[axis_of(i)] = shape[axis_of(i)];
    grids.push_back(broadcast_to(reshape(vectors[i], line), shape));
  }
  return grids;
}

Tensors unravel_index(const Tensor& indices, const Shape& shape) {
  const Tensor given = ops::as_indices("unravel_index", indices);
  const Tensor count = from_size(product(shape));
  Tensor rest = clip(where(given < 0, given + count, given), 0, count - 1);
  Tensors positions(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    positions[axis] = astype(remainder(rest, from_size(shape[axis])), indices.dtype());
    rest = floor_divide(rest, from_size(shape[axis]));
  }
  return positions;
}

Tensor tri(const Dim& rows, const Dim& columns, const Dim& offset, DType dtype) {
  return astype(tril(ones({rows, columns}, DType::Int8), offset), dtype);
}

Tensor vander(const Tensor& x, const Dim& columns, bool increasing) {
  if (x.rank() != 1 || decide(columns < 0)) {
    fail("vander: cannot make {} columns from the shape {}.", columns, x.shape());
  }
  const Tensor base = x.dtype() == DType::Bool ? astype(x, DType::Int32) : x;
  const Tensor exponents = arange(columns, base.dtype());
  return power(expand_dims(base, 1), increasing ? exponents : flip(exponents));
}

Tensor logspace(const Tensor& start, const Tensor& stop, const Dim& count, bool endpoint,
                const Tensor& base, DType dtype) {
  const Tensor exponents = linspace(start, stop, count, endpoint, DType::Float64);
  return astype(power(astype(base, DType::Float64), exponents), dtype);
}

Tensor geomspace(const Tensor& start, const Tensor& stop, const Dim& count, bool endpoint,
                 DType dtype) {
  const Tensor first = astype(start, DType::Float64);
  const Tensor direction = sign(first);
  const Tensor magnitudes =
      logspace(log10(first * direction), log10(astype(stop, DType::Float64) * direction), count,
               endpoint, 10, DType::Float64);
  // An integer dtype would cut 7.999... down to 7.
  return astype(magnitudes * direction * (is_float(dtype) ? 1.0 : 1 + 0x1p-48), dtype);
}

}  // namespace plait
