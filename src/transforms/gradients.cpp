#include "transforms/gradients.h"

#include "ir/callee.h"
#include "ops/support.h"

#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/linalg.h"
#include "plait/ops/math.h"
#include "plait/ops/reduction.h"
#include "plait/ops/shape.h"
#include "trace/bind.h"
#include "trace/tensor_data.h"

namespace plait::ops {
namespace {

using ir::Primitive;

/// Undoes a broadcast.
Tensor sum_to(const Tensor& g, const Shape& shape) {
  const int added = g.rank() - static_cast<int>(shape.size());
  Ints axes;
  for (int axis = 0; axis < g.rank(); ++axis) {
    const bool stretched = axis < added || proven(shape[axis - added] == 1);
    if (stretched && !proven(g.shape()[axis] == 1)) axes.push_back(axis);
  }
  return reshape(sum(g, axes), shape);
}

Tensor transpose_back(const Tensor& g, const Ints& order) {
  Ints inverse = order;
  for (int axis = 0; axis < order.size(); ++axis) inverse[order[axis]] = axis;
  return transpose(g, inverse);
}

Tensor concatenate_gradient(const TapeEntry& entry, int index, const Tensor& g) {
  const auto axis = static_cast<int>(entry.attributes.axes[0]);
  Dim start = 0;
  for (int i = 0; i < index; ++i) start = start + entry.inputs[i].shape()[axis];
  return slice(g, axis, start, entry.inputs[index].shape()[axis]);
}

Tensor reduce_gradient(const TapeEntry& entry, const Tensor& flat_g) {
  const Tensor& x = entry.inputs[0];
  const Ints& axes = entry.attributes.axes;
  const Shape kept = with_ones_at(x.shape(), axes);
  const Tensor g = reshape(flat_g, kept);
  if (entry.attributes.combiner == Combiner::Sum) return broadcast_to(g, x.shape());
  if (entry.attributes.combiner == Combiner::Product) {
    // The product of the others, without dividing by a zero. Where just one of them is zero, it
    // stays a factor, since the second derivative is the product of the rest.
    const Tensor is_zero = x == 0;
    const Tensor divisor = where(is_zero, 1, x);
    const Tensor count = astype(is_zero, DType::Int64);
    const Tensor other_zeros = sum(count, axes, keep_dims) - count;
    const Tensor zeros = where(is_zero, x, 0);
    const Tensor factor = where(other_zeros == 0, 1, sum(zeros, axes, keep_dims) - zeros);
    const Tensor rest = g * prod(divisor, axes, keep_dims) / divisor;
    // An infinite rest times that zero would be NaN.
    const Tensor counts = (other_zeros == 0) | ((other_zeros == 1) & isfinite(rest));
    return where(counts, rest, 0) * factor;
  }
  // Tied extremes share the gradient.
  const Tensor hit = astype(x == reshape(entry.outputs[0], kept), x.dtype());
  return hit * (g / sum(hit, axes, keep_dims));
}

Tensor cumulative_gradient(const TapeEntry& entry, const Tensor& g) {
  const auto sum_from_end = [](const Tensor& t) { return flip(cumsum(flip(t, -1), -1), -1); };
  if (entry.attributes.combiner == Combiner::Sum) return sum_from_end(g);
  const Tensor& x = entry.inputs[0];
  const Tensor is_zero = x == 0;
  const Tensor zeros_so_far = cumsum(astype(is_zero, DType::Int64), -1);
  Tensor gradient = sum_from_end(g * entry.outputs[0]) / where(is_zero, 1, x);
  // A zero cannot be divided out, so it is left out. From the third on, two others remain in the
  // product, which makes both the first and the second derivatives zero.
  for (const int nth : {1, 2}) {
    const Tensor is_nth = is_zero & (zeros_so_far == nth);
    gradient = where(is_nth, sum_from_end(g * cumprod(where(is_nth, 1, x), -1)), gradient);
  }
  return gradient;
}

Tensor scatter_gradient(const TapeEntry& entry, int index, const Tensor& g) {
  const Tensor& table = entry.inputs[0];
  const Tensor& indices = entry.inputs[1];
  const Tensor& updates = entry.inputs[2];
  const auto axis = static_cast<int>(entry.attributes.axes[0]);
  const auto pick = [&](const Tensor& from) { return gather(from, indices, axis); };
  switch (entry.attributes.combiner) {
    case Combiner::Sum: return index == 0 ? g : pick(g);
    case Combiner::Replace: {
      if (index == 0) return scatter(g, indices, zeros_like(updates), axis, Combiner::Replace);
      // Of updates to one place only the last counts: number them, and see which numbers stay.
      const Tensor order = reshape(arange(product(updates.shape())), updates.shape());
      const Tensor stayed =
          scatter(zeros(table.shape(), DType::Int64), indices, order, axis, Combiner::Replace);
      return where(pick(stayed) == order, pick(g), 0);
    }
    case Combiner::Product:
      fail<NotImplementedError>("scatter: a product of updates has no gradient.");
    default: {
      const Tensor table_hit = astype(table == entry.outputs[0], g.dtype());
      const Tensor update_hit = astype(updates == pick(entry.outputs[0]), g.dtype());
      const Tensor each = g / scatter(table_hit, indices, update_hit, axis, Combiner::Sum);
      return index == 0 ? table_hit * each : update_hit * pick(each);
    }
  }
}

}  // namespace

Tensor input_gradient(const TapeEntry& entry, int index, const Tensor& gradient) {
  const ir::Attributes& with = entry.attributes;
  const Tensors& in = entry.inputs;
  const Tensor& x = in[index];
  const Tensor& g = gradient;
  if (ir::slide_of(entry.primitive)) return window_gradient(entry, index, g);
  switch (entry.primitive) {
    case Primitive::Elementwise: {
      // What is subtracted is often a mean or a maximum, and then has few elements to negate.
      if (with.opcode == Opcode::Subtract && index == 1) return -sum_to(g, x.shape());
      const Tensor full = elementwise_gradient(entry, index, g);
      return full.has_value() ? sum_to(full, x.shape()) : full;
    }
    case Primitive::Convert: return astype(g, x.dtype());
    case Primitive::Transfer: return to_device(g, x.device());
    case Primitive::Broadcast: return sum_to(g, x.shape());
    case Primitive::Transpose: return transpose_back(g, with.axes);
    case Primitive::Reshape: return reshape(g, x.shape());
    case Primitive::Slice:
    case Primitive::Pad:
      return bind(entry.primitive == Primitive::Slice ? Primitive::Pad : Primitive::Slice, {g},
                  {.shape = x.shape(), .starts = with.starts, .steps = with.steps});
    case Primitive::Concatenate: return concatenate_gradient(entry, index, g);
    case Primitive::Reduce: return reduce_gradient(entry, g);
    case Primitive::Cumulative: return cumulative_gradient(entry, g);
    case Primitive::Gather:
      return scatter(zeros_like(x), in[1], g, static_cast<int>(with.axes[0]), Combiner::Sum);
    case Primitive::Scatter: return scatter_gradient(entry, index, g);
    case Primitive::Matmul: {
      const auto times = with.is_exact ? exact_matmul : matmul;
      return index == 0 ? times(g, swapaxes(in[1], -1, -2)) : times(swapaxes(in[0], -1, -2), g);
    }
    case Primitive::Call: fail<NotImplementedError>("{}: has no gradient.", with.callee->name);
    default: fail<InternalError>("{} has no gradient rule.", name_of(entry.primitive));
  }
}

}  // namespace plait::ops
