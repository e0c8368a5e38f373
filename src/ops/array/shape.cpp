#include "plait/ops/shape.h"

#include <algorithm>

#include "ir/rules/rules.h"
#include "ops/support.h"
#include "plait/ops/indexing.h"
#include "trace/bind.h"

namespace plait {

using ir::Primitive;

namespace {

Tensors equal_parts(std::string_view op, const Tensor& x, int axis, int64_t count,
                    const Dim& size) {
  // Each part takes memory even if it is empty, so an absurd count must fail at once.
  constexpr int64_t kMostParts = int64_t{1} << 24;
  if (count > kMostParts) fail("{}: {} parts of {} are too many.", op, count, x.shape());
  Tensors parts;
  for (int64_t i = 0; i < count; ++i) parts.push_back(slice(x, axis, size * i, size));
  return parts;
}

}  // namespace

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

Tensor moveaxis(const Tensor& x, const Ints& from, const Ints& to) {
  const Ints sources = ops::checked_axes("moveaxis", x, from);
  const Ints targets = ops::checked_axes("moveaxis", x, to);
  if (sources.size() != targets.size()) {
    fail("moveaxis: cannot move the axes {} of {} to {}.", from, x.shape(), to);
  }
  Ints order = Ints::filled(x.rank(), -1);
  for (int i = 0; i < sources.size(); ++i) order[targets[i]] = sources[i];
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!sources.contains(axis)) *std::find(order.begin(), order.end(), -1) = axis;
  }
  return transpose(x, order);
}

Tensor ravel(const Tensor& x) { return reshape(x, {product(x.shape())}); }

Tensor squeeze(const Tensor& x, const Axes& axes) {
  const Ints chosen = ops::checked_axes("squeeze", x, axes);
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (chosen.contains(axis) && decide(x.shape()[axis] == 1)) continue;
    if (chosen.contains(axis) && axes.list()) {
      fail("squeeze: axis {} of {} does not have length 1.", axis, x.shape());
    }
    shape.push_back(x.shape()[axis]);
  }
  return reshape(x, std::move(shape));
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

Tensors unstack(const Tensor& x, int axis) {
  axis = ops::checked_axis("unstack", x, axis);
  Tensors parts = equal_parts("unstack", x, axis, specialize(x.shape()[axis]), 1);
  for (Tensor& part : parts) part = squeeze(part, axis);
  return parts;
}

Tensors split(const Tensor& x, int64_t count, int axis) {
  axis = ops::checked_axis("split", x, axis);
  if (count <= 0 || !decide(mod(x.shape()[axis], count) == 0)) {
    fail("split: cannot cut axis {} of {} into {} equal parts.", axis, x.shape(), count);
  }
  return equal_parts("split", x, axis, count, floor_div(x.shape()[axis], count));
}

Tensors split_at(const Tensor& x, const Shape& bounds, int axis) {
  std::vector<Subscript> subscripts(ops::checked_axis("split", x, axis) + 1);
  for (Subscript& each : subscripts) each.emplace<Slice>();
  auto& part = std::get<Slice>(subscripts.back());
  Tensors parts;
  for (size_t i = 0; i <= bounds.size(); ++i) {
    part = {part.stop, i < bounds.size() ? std::optional(bounds[i]) : std::nullopt};
    parts.push_back(subscript(x, subscripts));
  }
  return parts;
}

}  // namespace plait
