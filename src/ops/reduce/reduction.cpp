#include "plait/ops/reduction.h"

#include <algorithm>

#include "ops/reals.h"
#include "ops/support.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/shape.h"
#include "trace/bind.h"
#include "trace/conversion.h"

namespace plait {
namespace {

using ir::Primitive;

Tensor reduce(std::string_view op, Combiner combiner, const Tensor& x, const Axes& axes,
              bool keepdims) {
  Ints sorted = ops::checked_axes(op, x, axes);
  if (sorted.empty()) return x;
  std::sort(sorted.begin(), sorted.end());
  const Tensor result = ops::narrowed(
      bind(Primitive::Reduce, {ops::widened(x)}, {.combiner = combiner, .axes = sorted}),
      x.dtype());
  return keepdims ? reshape(result, ops::with_ones_at(x.shape(), sorted)) : result;
}

Tensor summable(const Tensor& x) {
  if (is_float(x.dtype()) || size_of(x.dtype()) >= 4) return x;
  return astype(x, is_unsigned_integer(x.dtype()) ? DType::UInt32 : DType::Int32);
}

/// `add_up(terms)`, where at most `count` of `x`'s elements meet. The 32 bits that bools and small
/// integers are summed in were not the caller's choice, so a sum that exceeds them must not wrap.
template <class AddUp>
Tensor checked_sum(std::string_view op, const Tensor& x, const Dim& count, const AddUp& add_up) {
  if (is_float(x.dtype()) || size_of(x.dtype()) >= 4) return add_up(x);
  const int64_t bound = x.dtype() == DType::Bool ? 1 : int64_t{1} << (8 * size_of(x.dtype()));
  if (proven(count <= INT32_MAX / bound)) return add_up(summable(x));
  return convert_exactly(op, add_up(astype(x, DType::Int64)),
                         is_unsigned_integer(x.dtype()) ? DType::UInt32 : DType::Int32);
}

Tensor arg_reduce(std::string_view op, Combiner combiner, const Tensor& x, int axis,
                  bool keepdims) {
  axis = ops::checked_axis(op, x, axis);
  Ints order = Ints::range(0, x.rank());
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  const Tensor result =
      bind(Primitive::ArgReduce, {transpose(ops::widened(x), order)}, {.combiner = combiner});
  return keepdims ? expand_dims(result, axis) : result;
}

/// For the primitives that keep their last axis and work along it.
Tensor along(std::string_view op, Primitive primitive, Combiner combiner, const Tensor& x,
             int axis) {
  axis = ops::checked_axis(op, x, axis);
  const Tensor result =
      bind(primitive, {swapaxes(ops::widened(x), axis, -1)}, {.combiner = combiner});
  return ops::narrowed(swapaxes(result, axis, -1), x.dtype());
}

}  // namespace

Tensor sum(const Tensor& x, const Axes& axes, bool keepdims) {
  const auto add_up = [&](const Tensor& terms) {
    return reduce("sum", Combiner::Sum, terms, axes, keepdims);
  };
  if (is_float(x.dtype())) return add_up(x);
  const Dim count = product(ops::sizes_at(x.shape(), ops::checked_axes("sum", x, axes)));
  return checked_sum("sum", x, count, add_up);
}

Tensor prod(const Tensor& x, const Axes& axes, bool keepdims) {
  return reduce("prod", Combiner::Product, summable(x), axes, keepdims);
}

Tensor mean(const Tensor& x, const Axes& axes, bool keepdims) {
  Dim count = 1;
  for (const int64_t axis : ops::checked_axes("mean", x, axes)) count = count * x.shape()[axis];
  const Tensor terms = ops::widened(ops::as_float("mean", x));
  return ops::narrowed(sum(terms, axes, keepdims) / from_size(count), x.dtype());
}

Tensor min(const Tensor& x, const Axes& axes, bool keepdims) {
  return reduce("min", Combiner::Min, x, axes, keepdims);
}

Tensor max(const Tensor& x, const Axes& axes, bool keepdims) {
  return reduce("max", Combiner::Max, x, axes, keepdims);
}

Tensor any(const Tensor& x, const Axes& axes, bool keepdims) {
  return reduce("any", Combiner::Max, astype(x, DType::Bool), axes, keepdims);
}

Tensor all(const Tensor& x, const Axes& axes, bool keepdims) {
  return reduce("all", Combiner::Min, astype(x, DType::Bool), axes, keepdims);
}

Tensor argmin(const Tensor& x, int axis, bool keepdims) {
  return arg_reduce("argmin", Combiner::Min, x, axis, keepdims);
}

Tensor argmax(const Tensor& x, int axis, bool keepdims) {
  return arg_reduce("argmax", Combiner::Max, x, axis, keepdims);
}

Tensor argsort(const Tensor& x, int axis) {
  return along("argsort", Primitive::Argsort, {}, x, axis);
}

Tensor cumsum(const Tensor& x, int axis) {
  const Dim& count = x.shape()[ops::checked_axis("cumsum", x, axis)];
  return checked_sum("cumsum", x, count, [&](const Tensor& terms) {
    return along("cumsum", Primitive::Cumulative, Combiner::Sum, terms, axis);
  });
}

Tensor cumprod(const Tensor& x, int axis) {
  return along("cumprod", Primitive::Cumulative, Combiner::Product, summable(x), axis);
}

}  // namespace plait
