#include "transforms/batching.h"

#include <algorithm>

#include "ops/support.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/shape.h"
#include "trace/bind.h"
#include "trace/conversion.h"
#include "trace/trace.h"

namespace plait::batching {
namespace {

using ir::Primitive;
using ops::joined;
using ops::tail;

/// With ones after its batch axis, so that it broadcasts as an example of `rank` axes would.
Tensor aligned(const Batched& x, int rank) {
  if (!x.has_axis) return x.tensor;
  Shape shape = x.tensor.shape();
  shape.insert(shape.begin() + 1, rank + 1 - x.tensor.rank(), 1);
  return reshape(x.tensor, shape);
}

Ints prefixed(int64_t first, const Ints& rest, int64_t shift = 0) {
  Ints all = {first};
  for (const int64_t value : rest) all.push_back(value + shift);
  return all;
}

Tensor moved(const Tensor& x, int from, int to) { return moveaxis(x, {from}, {to}); }

}  // namespace

Values marked(const Tensors& tensors, bool has_axis) {
  Values values;
  for (const Tensor& x : tensors) values.push_back({x, has_axis});
  return values;
}

Tensors tensors_of(std::span<const Batched> values) {
  Tensors tensors;
  for (const Batched& x : values) tensors.push_back(x.tensor);
  return tensors;
}

Tensor Batcher::with_axis(const Batched& x) const {
  return x.has_axis ? x.tensor : broadcast_to(x.tensor, joined({size_}, x.tensor.shape()));
}

Tensors Batcher::with_axis(const Values& values) const {
  Tensors tensors;
  for (const Batched& x : values) tensors.push_back(with_axis(x));
  return tensors;
}

Tensors Batcher::with_axes_of(const Values& values, std::span<const Batched> like) const {
  Tensors tensors;
  for (size_t i = 0; i < like.size(); ++i) {
    tensors.push_back(like[i].has_axis ? with_axis(values[i]) : values[i].tensor);
  }
  return tensors;
}

Tensor Batcher::merged(const Batched& x) const {
  const Tensor all = with_axis(x);
  return reshape(all, joined({size_ * all.shape()[1]}, tail(all.shape(), 2)));
}

Tensor Batcher::unmerged(const Tensor& x, const Shape& example) const {
  return reshape(x, joined({size_}, example));
}

Tensor Batcher::gather(const ir::Attributes& with, const Batched& table,
                       const Batched& indices) const {
  const auto axis = static_cast<int>(with.axes[0]);
  if (table.has_axis) {
    return bind(Primitive::Gather, {table.tensor, with_axis(indices)},
                {.axes = {axis + 1}, .origin = with.origin});
  }
  return moved(bind(Primitive::Gather, {table.tensor, moved(indices.tensor, 0, axis)}, with), axis,
               0);
}

Tensor Batcher::multiply(const ir::Attributes& with, const Batched& a, const Batched& b) const {
  const Shape left = tail(a.tensor.shape(), a.has_axis ? 1 : 0);
  const Dim columns = b.tensor.shape().back();
  const int rows = static_cast<int>(left.size()) - 2;
  const DType dtype = a.tensor.dtype();
  // The gradient of one example's weights is such an outer product, and this form of it fuses.
  if (proven(left.back() == 1) && (dtype == DType::Float32 || dtype == DType::Float64)) {
    return convert(a.tensor, dtype) * convert(b.tensor, dtype);
  }
  if (!b.has_axis) {
    const Shape outer = ops::head(left, rows);
    const Tensor all =
        reshape(moved(a.tensor, 0, rows), joined(outer, {size_ * left[rows], left.back()}));
    const Tensor product = bind(Primitive::Matmul, {all, b.tensor}, with);
    return moved(reshape(product, joined(outer, {size_, left[rows], columns})), rows, 0);
  }
  // The examples' columns make one matrix without a copy only if each has one.
  if (!a.has_axis && proven(columns == 1)) {
    const auto turned = [](const Tensor& x) { return swapaxes(x, -1, -2); };
    return turned(multiply(with, {turned(b.tensor), true}, {turned(a.tensor), false}));
  }
  return bind(Primitive::Matmul, {with_axis(a), b.tensor}, with);
}

/// The examples become more images, or more channels where each has a filter of its own.
Tensor Batcher::slide(const ir::Node& node, const Values& in, const Shape& out) const {
  const Slide kind = *ir::slide_of(node.primitive);
  const bool takes_filter = kind == Slide::Dot || kind == Slide::Spread;
  ir::Attributes with = node.attributes;
  Tensors operands;
  if (kind != Slide::Filter && !(takes_filter && in[1].has_axis)) {
    for (size_t i = 0; i < in.size(); ++i) {
      operands.push_back(takes_filter && i == 1 ? in[i].tensor : merged(in[i]));
    }
    if (!with.shape.empty()) with.shape[0] = size_ * with.shape[0];
    return unmerged(bind_all(node.primitive, operands, with)[0], out);
  }
  for (const Tensor& x : with_axis(in)) {
    Shape shape = tail(x.shape(), 1);
    shape.back() = size_ * shape.back();
    operands.push_back(reshape(moved(x, 0, -2), shape));
  }
  if (!with.shape.empty()) with.shape.back() = size_ * with.shape.back();
  Shape apart = out;
  apart.insert(apart.end() - 1, size_);
  return moved(reshape(bind_all(node.primitive, operands, with)[0], apart), -2, 0);
}

Values Batcher::run_node(const ir::Graph& graph, const ir::Node& node, const Values& in) const {
  const Primitive primitive = node.primitive;
  ir::Attributes with = node.attributes;
  const bool is_batched = std::ranges::any_of(in, &Batched::has_axis);
  if (primitive == Primitive::Effect) return {in[0]};
  if (!is_batched && (with.graphs.empty() || context().trace != nullptr)) {
    return marked(bind_all(primitive, tensors_of(in), with), false);
  }
  const Shape& out = graph.type(node.outputs.at(0)).shape;
  const auto rank = static_cast<int>(out.size());
  const auto one = [](Tensor x) { return Values{{std::move(x), true}}; };
  Tensors operands;
  switch (primitive) {
    case Primitive::Iota:
      return one(bind(primitive, {zeros({}, DType::Int64)}, with) + aligned(in[0], rank));
    case Primitive::Elementwise:
    case Primitive::Broadcast:
      for (const Batched& x : in) operands.push_back(aligned(x, rank));
      break;
    case Primitive::Transpose: with.axes = prefixed(0, with.axes, 1); break;
    case Primitive::Slice:
    case Primitive::Pad:
      with.starts = joined({0}, with.starts);
      with.steps = prefixed(1, with.steps);
      break;
    case Primitive::Concatenate:
    case Primitive::Reduce:
    case Primitive::Scatter:
      for (int64_t& axis : with.axes) ++axis;
      break;
    // These keep every axis, or work along the last.
    case Primitive::Convert:
    case Primitive::StopGradient:
    case Primitive::Transfer:
    case Primitive::Reshape:
    case Primitive::ArgReduce:
    case Primitive::Argsort:
    case Primitive::ArgLargest:
    case Primitive::Cumulative: break;
    case Primitive::Gather: return one(gather(with, in[0], in[1]));
    case Primitive::Matmul: return one(multiply(with, in[0], in[1]));
    case Primitive::Unfold:
    case Primitive::Fold:
    case Primitive::WindowMax:
    case Primitive::WindowRoute:
    case Primitive::WindowDot:
    case Primitive::WindowSpread:
    case Primitive::WindowFilter: return one(slide(node, in, out));
    case Primitive::Call: return call(graph, node, in);
    case Primitive::Cond: return cond(node, in);
    case Primitive::While: return while_loop(node, in);
    case Primitive::Scan: return scan(node, in);
    case Primitive::WithSize: return with_size(graph, node, in);
    case Primitive::Composite: return composite(graph, node, in);
    case Primitive::LastEqual:
    case Primitive::Chain:
    case Primitive::Native:
    case Primitive::Tiled: return one_by_one(graph, node, in);
    case Primitive::Constant:
    case Primitive::Size:
    case Primitive::Effect: fail<InternalError>("{} has no batch axis.", name_of(primitive));
  }
  const bool states_shape = primitive == Primitive::Broadcast || primitive == Primitive::Reshape ||
                            primitive == Primitive::Slice || primitive == Primitive::Pad;
  if (states_shape) with.shape = joined({size_}, out);
  return marked(bind_all(primitive, operands.empty() ? with_axis(in) : operands, with), true);
}

Values Batcher::run(const ir::Graph& graph, std::span<const Batched> inputs) const {
  Values values(graph.values.size());
  const auto pick = [&](const std::vector<ir::Value>& wanted) {
    Values picked;
    for (const ir::Value value : wanted) picked.push_back(values[value]);
    return picked;
  };
  for (size_t i = 0; i < inputs.size(); ++i) values[graph.inputs[i]] = inputs[i];
  std::vector<int> uses_left = graph.count_uses();
  for (const ir::Node& node : graph.nodes) {
    if (node.outputs.empty()) continue;
    const Values results = run_node(graph, node, pick(node.inputs));
    for (size_t i = 0; i < results.size(); ++i) values[node.outputs[i]] = results[i];
    // Eagerly each of these holds a whole batch.
    for (const ir::Value input : node.inputs) {
      if (--uses_left[input] == 0) values[input] = {};
    }
  }
  return pick(graph.outputs);
}

}  // namespace plait::batching
