#include "plait/ops/shape.h"

#include <algorithm>

#include "ir/rules.h"
#include "ops/support.h"
#include "trace/bind.h"

namespace plait {

using ir::Primitive;

Tensor reshape(const Tensor& x, Shape shape) {
  const auto is_free = [](const Dim& size) { return size.constant() == -1; };
  if (const auto free = std::find_if(shape.begin(), shape.end(), is_free); free != shape.end()) {
    if (std::any_of(free + 1, shape.end(), is_free)) {
      fail("reshape: cannot reshape {} to {}: only one size can be -1.", x.shape(), shape);
    }
    const Dim total = resolve(product(x.shape()));
    const Dim known = resolve(-product(shape));
    if (decide(known <= 0) || !(divide_exactly(total, known) || decide(mod(total, known) == 0))) {
      fail("reshape: cannot reshape {} to {}.", x.shape(), shape);
    }
    *free = divide_exactly(total, known).value_or(floor_div(total, known));
  }
  if (identical(shape, x.shape())) return x;
  return bind(Primitive::Reshape, {x}, {.shape = std::move(shape)});
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  return identical(shape, x.shape()) ? x : bind(Primitive::Broadcast, {x}, {.shape = shape});
}

Tensor transpose(const Tensor& x, const Axes& order) {
  Ints axes = ops::checked_axes("transpose", x, order);
  if (!order.list()) std::reverse(axes.begin(), axes.end());
  return axes == Ints::range(0, x.rank()) ? x : bind(Primitive::Transpose, {x}, {.axes = axes});
}

Tensor swapaxes(const Tensor& x, int first, int second) {
  Ints order = Ints::range(0, x.rank());
  std::swap(order[ops::checked_axis("swapaxes", x, first)],
            order[ops::checked_axis("swapaxes", x, second)]);
  return transpose(x, order);
}

Tensor expand_dims(const Tensor& x, const Axes& axes) {
  if (!axes.list()) fail("expand_dims: needs the axes to add to {}.", x.shape());
  Ints added = ops::checked_axes("expand_dims", x, axes, axes.list()->size());
  std::sort(added.begin(), added.end());
  Shape shape = x.shape();
  for (const int64_t axis : added) shape.insert(shape.begin() + axis, 1);
  return reshape(x, std::move(shape));
}

Tensor flip(const Tensor& x, const Axes& axes) {
  ir::Attributes window{
      .shape = x.shape(), .starts = Shape(x.rank()), .steps = Ints::filled(x.rank(), 1)};
  for (const int64_t axis : ops::checked_axes("flip", x, axes)) {
    window.starts[axis] = x.shape()[axis] - 1;
    window.steps[axis] = -1;
  }
  return bind(Primitive::Slice, {x}, window);
}

Tensor slice(const Tensor& x, int axis, const Dim& start, const Dim& count, int64_t step) {
  axis = ops::checked_axis("slice", x, axis);
  if (step == 1 && proven(start == 0) && proven(count == x.shape()[axis])) return x;
  ir::Attributes window{
      .shape = x.shape(), .starts = Shape(x.rank()), .steps = Ints::filled(x.rank(), 1)};
  window.shape[axis] = count;
  window.starts[axis] = start;
  window.steps[axis] = step;
  return bind(Primitive::Slice, {x}, window);
}

Tensor concatenate(const Tensors& parts, int axis) {
  if (parts.empty()) fail("concatenate: needs at least one tensor.");
  const ir::Attributes along{.axes = {ops::checked_axis("concatenate", parts[0], axis)}};
  if (parts.size() == 1) return parts[0];
  return bind_all(Primitive::Concatenate, ops::promoted("concatenate", parts), along)[0];
}

Tensor stack(const Tensors& parts, int axis) {
  if (parts.empty()) fail("stack: needs at least one tensor.");
  axis = ops::checked_axis("stack", parts[0], axis, 1);
  Tensors expanded;
  for (const Tensor& part : ops::promoted("stack", parts)) {
    if (!ir::decide_equal(part.shape(), parts[0].shape())) {
      fail("stack: the shapes {} and {} differ.", parts[0].shape(), part.shape());
    }
    expanded.push_back(expand_dims(part, axis));
  }
  return concatenate(expanded, axis);
}

}  // namespace plait
