#include "ops/support.h"

#include <algorithm>

#include "ir/rules/rules.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/reduction.h"
#include "plait/ops/shape.h"
#include "trace/bind.h"
#include "trace/conversion.h"
#include "trace/run_time_size.h"
#include "trace/tensor_data.h"

namespace plait::ops {
Tensor as_indices(std::string_view op, const Tensor& indices) {
  if (!is_integer(indices.dtype())) {
    fail<TypeError>("{}: indices must be integers, not {}.", op, type_of(indices));
  }
  // Huge unsigned indices must stay out of range, not turn negative.
  const bool may_wrap = indices.dtype() == DType::UInt64;
  return convert(may_wrap ? minimum(indices, INT64_MAX) : indices, DType::Int64);
}

int checked_axis(std::string_view op, const Tensor& x, int64_t axis, int added) {
  const int rank = x.rank() + added;
  if (axis < -rank || axis >= rank) {
    fail("{}: axis {} is out of range for the shape {}.", op, axis, x.shape());
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Ints checked_axes(std::string_view op, const Tensor& x, const Axes& axes, int added) {
  if (!axes.list()) return Ints::range(0, x.rank() + added);
  Ints result;
  for (const int64_t given : *axes.list()) {
    const int axis = checked_axis(op, x, given, added);
    if (result.contains(axis)) {
      fail("{}: the axes {} repeat one of the shape {}.", op, *axes.list(), x.shape());
    }
    result.push_back(axis);
  }
  return result;
}

Tensors promoted(std::string_view op, std::span<const Tensor> operands, bool floating) {
  const auto is_string = [](const Tensor& x) { return x.dtype() == DType::String; };
  if (std::any_of(operands.begin(), operands.end(), is_string) &&
      (floating || !std::all_of(operands.begin(), operands.end(), is_string))) {
    fail<TypeError>("{}: cannot treat strings as numbers.", op);
  }
  DType dtype = result_type(operands);
  if (floating && !is_float(dtype)) dtype = DType::Float32;
  const bool weak = std::all_of(operands.begin(), operands.end(), is_weak);
  Tensors result;
  result.reserve(operands.size());
  for (const Tensor& x : operands)
    result.push_back(x.dtype() == dtype ? x : convert(x, dtype, weak));
  return result;
}

bool is_ready_for_kernels(std::span<const Tensor> operands) {
  const DType dtype = operands[0].dtype();
  return (dtype == DType::Float32 || dtype == DType::Float64) &&
         std::all_of(operands.begin() + 1, operands.end(),
                     [&](const Tensor& x) { return x.dtype() == dtype; });
}

Tensor widened(const Tensor& x) { return is_half(x.dtype()) ? convert(x, DType::Float32) : x; }

Tensor narrowed(const Tensor& result, DType dtype) {
  return is_half(dtype) && is_float(result.dtype()) ? convert(result, dtype) : result;
}

Tensor elementwise(Opcode opcode, std::initializer_list<Tensor> operands) {
  const OpcodeInfo& op = info(opcode);
  if (is_ready_for_kernels(operands)) {
    return bind(ir::Primitive::Elementwise, operands, {.opcode = opcode});
  }
  Tensors inputs = promoted(op.name, operands, op.domain == OpcodeInfo::Domain::Float);
  const DType dtype = inputs[0].dtype();
  if (is_half(dtype)) std::transform(inputs.begin(), inputs.end(), inputs.begin(), widened);
  return narrowed(bind_all(ir::Primitive::Elementwise, inputs, {.opcode = opcode})[0], dtype);
}

Shape with_ones_at(Shape shape, const Ints& axes) {
  for (const int64_t axis : axes) shape[axis] = 1;
  return shape;
}

Tensor gather(const Tensor& table, const Tensor& indices, int axis) {
  return bind(ir::Primitive::Gather, {table, as_indices("take", indices)}, {.axes = {axis}});
}

Tensor scatter(const Tensor& table, const Tensor& indices, const Tensor& updates, int axis,
               Combiner combiner) {
  const Tensor at = as_indices("scatter", indices);
  const Tensor values = convert(updates, table.dtype());
  const ir::Attributes with = {.combiner = combiner, .axes = {axis}};
  // To replace needs no arithmetic, and so a table of halves can be updated in place.
  if (combiner == Combiner::Replace) return bind(ir::Primitive::Scatter, {table, at, values}, with);
  return narrowed(bind(ir::Primitive::Scatter, {widened(table), at, widened(values)}, with),
                  table.dtype());
}

Tensor in_dtype(const Tensor& x, DType dtype) { return x.dtype() == dtype ? x : convert(x, dtype); }

Tensor like(const Tensor& value, const Tensor& x) { return convert(value, x.dtype(), is_weak(x)); }

Shape sizes_at(const Shape& shape, const Ints& axes) {
  Shape sizes;
  for (const int64_t axis : axes) sizes.push_back(shape[axis]);
  return sizes;
}

Shape joined(Shape first, const Shape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Dim from_end(const Dim& index, const Dim& size) {
  if (const auto number = index.constant()) {
    const int64_t bounded = std::clamp(*number, -kBeyondAnySize, kBeyondAnySize);
    return bounded < 0 ? size + bounded : bounded;
  }
  if (proven(index >= 0)) return index;
  return index + (proven(index < 0) ? size : size * min(max(-index, 0), 1));
}

Tensor flat_indices(std::string_view op, const Tensors& indices, const Shape& sizes) {
  if (indices.size() == 1) return as_indices(op, indices[0]);
  Tensor flat = 0;
  for (size_t i = 0; i < indices.size(); ++i) {
    ir::broadcast_shapes(op, flat.shape(), indices[i].shape());
    // Picking from 0, 1, 2... checks an index against its axis, and counts it from the end.
    const Tensor checked = gather(arange(sizes[i]), as_indices(op, indices[i]), 0);
    flat = i == 0 ? checked : flat * from_size(sizes[i]) + checked;
  }
  return flat;
}

Dim count_up_to(std::string_view op, const Tensor& ids) {
  const Tensor all =
      concatenate({ravel(astype(ids, DType::Int64)), full({1}, -1, DType::Int64)}, 0);
  return run_time_size(max(all) + 1, {std::string(op)});
}

}  // namespace plait::ops
