#include "plait/ops/indexing.h"

#include <algorithm>
#include <limits>

#include "core/dispatch.h"
#include "ir/rules/rules.h"
#include "ops/support.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/math.h"
#include "plait/ops/reduction.h"
#include "plait/ops/shape.h"
#include "runtime/evaluate.h"
#include "trace/bind.h"
#include "trace/conversion.h"
#include "trace/placement.h"
#include "trace/run_time_size.h"
#include "trace/tensor_data.h"

namespace plait {
namespace {

/// `indices`, once for each position along the axes of `x` before `axis`.
Tensor for_each_row(const Tensor& x, const Tensor& indices, int axis) {
  return broadcast_to(indices, ops::joined(ops::head(x.shape(), axis), indices.shape()));
}

Tensor checked_updates(std::string_view op, const Tensor& updates, const Tensor& x) {
  if (!converts_implicitly(updates.dtype(), x.dtype())) {
    fail<TypeError>("{}: cannot put {} into {}.", op, type_of(updates), type_of(x));
  }
  return convert_exactly(op, updates, x.dtype(), is_weak(x));
}

void check_block(std::string_view op, const Tensor& x, const Tensors& starts, const Shape& sizes) {
  const auto fits = [](const Dim& size, const Dim& whole) {
    return decide(size >= 0) && decide(size <= whole);
  };
  if (std::ssize(starts) != x.rank() ||
      !std::equal(sizes.begin(), sizes.end(), x.shape().begin(), x.shape().end(), fits)) {
    fail("{}: a block {} with {} starts does not fit in {}.", op, sizes, starts.size(), x.shape());
  }
  for (const Tensor& start : starts) {
    if (start.rank() != 0 || !is_integer(start.dtype())) {
      fail<TypeError>("{}: a start must be an integer scalar, not {}.", op, type_of(start));
    }
  }
}

/// The indices of a block's `size` elements along an axis of length `whole`.
Tensor block_indices(std::string_view op, const Tensor& start, const Dim& size, const Dim& whole) {
  const Tensor first = ops::as_indices(op, start);
  const Tensor wrapped = where(first < 0, first + from_size(whole), first);
  return clip(wrapped, 0, from_size(whole - size)) + arange(size);
}

Tensor update_from(const Tensor& x, const Tensor& update, const Tensors& starts, int axis) {
  const auto differs = [&](int64_t i) { return !proven(x.shape()[i] == update.shape()[i]); };
  while (axis < x.rank() && !differs(axis)) ++axis;
  if (axis == x.rank()) return update;
  const Tensor indices = for_each_row(
      x, block_indices("dynamic_update_slice", starts[axis], update.shape()[axis], x.shape()[axis]),
      axis);
  const bool fills_rows = std::ranges::none_of(Ints::range(axis + 1, x.rank()), differs);
  const Tensor rows =
      fills_rows ? update : update_from(ops::gather(x, indices, axis), update, starts, axis + 1);
  return ops::scatter(x, indices, rows, axis, Combiner::Replace);
}

Tensor segment(std::string_view op, Combiner combiner, const Tensor& x, const Tensor& ids,
               const Dim& count, const Tensor& initial) {
  if (ids.rank() > x.rank() || !ir::decide_equal(ids.shape(), ops::head(x.shape(), ids.rank())) ||
      decide(count < 0)) {
    fail("{}: ids {} cannot put {} into {} segments.", op, ids.shape(), x.shape(), count);
  }
  // The rows to drop go to one more segment, which is cut off.
  const Tensor given = ops::as_indices(op, ids);
  const Tensor spare = from_size(count);
  const Tensor table = broadcast_to(ops::like(initial, x),
                                    ops::joined({count + 1}, ops::tail(x.shape(), ids.rank())));
  const Tensor indices = where((given >= 0) & (given < spare), given, spare);
  return slice(ops::scatter(table, indices, x, 0, combiner), 0, 0, count);
}

Tensor highest(DType dtype) {
  if (is_float(dtype)) return std::numeric_limits<double>::infinity();
  return dispatch_arithmetic(dtype,
                             []<class T>() { return Tensor(std::numeric_limits<T>::max()); });
}

Tensor lowest(DType dtype) {
  if (is_float(dtype)) return -std::numeric_limits<double>::infinity();
  return dispatch_arithmetic(dtype,
                             []<class T>() { return Tensor(std::numeric_limits<T>::min()); });
}

/// Each picked element writes its position at its rank among them, and the rest to a spare place.
Tensors traced_nonzero(const Tensor& x) {
  const Tensor picks = ravel(astype(x, DType::Bool));
  const Dim length = picks.shape()[0];
  const Tensor ones = astype(picks, DType::Int64);
  const Tensor places = where(picks, cumsum(ones, 0) - 1, from_size(length));
  const Tensor all =
      ops::scatter(zeros({length + 1}, DType::Int64), places, arange(length), 0, Combiner::Replace);
  Tensor rest =
      bind(ir::Primitive::Slice, {all},
           {.shape = {run_time_size(sum(ones), {"nonzero"})}, .starts = {0}, .steps = {1}});
  Tensors result(x.rank());
  for (int axis = x.rank() - 1; axis > 0; --axis) {
    const Tensor size = from_size(max(x.shape()[axis], 1));
    result[axis] = remainder(rest, size);
    rest = floor_divide(rest, size);
  }
  if (!result.empty()) result[0] = rest;
  return result;
}

}  // namespace

Tensor take(const Tensor& x, const Tensor& indices, int axis) {
  axis = ops::checked_axis("take", x, axis);
  return ops::gather(x, for_each_row(x, ops::as_indices("take", indices), axis), axis);
}

Tensor take_along_axis(const Tensor& x, const Tensor& indices, int axis) {
  constexpr std::string_view kOp = "take_along_axis";
  axis = ops::checked_axis(kOp, x, axis);
  if (indices.rank() != x.rank()) {
    fail("{}: the indices {} must have the rank of {}.", kOp, indices.shape(), x.shape());
  }
  const Shape others = ir::broadcast_shapes(kOp, ops::with_ones_at(x.shape(), {axis}),
                                            ops::with_ones_at(indices.shape(), {axis}));
  const auto lines = [&](const Tensor& y) {
    Shape shape = others;
    shape[axis] = y.shape()[axis];
    return swapaxes(broadcast_to(y, shape), axis, -1);
  };
  return swapaxes(ops::gather(lines(x), lines(ops::as_indices(kOp, indices)), x.rank() - 1), axis,
                  -1);
}

Tensors nonzero(const Tensor& x) {
  if (x.dtype() == DType::String) fail<TypeError>("nonzero: is not defined for strings.");
  if (!x.is_concrete()) return traced_nonzero(x);
  const Array mask = runtime::copy_as(x.array(), DType::Bool);
  const std::span elements(mask.data_as<bool>(), mask.layout().count());
  const int64_t count = std::count(elements.begin(), elements.end(), true);
  Tensors result;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Array indices = Array::empty(DType::Int64, {count});
    int64_t* next = indices.data_as<int64_t>();
    for (int64_t i = 0; i < std::ssize(elements); ++i) {
      if (elements[i]) *next++ = i / mask.layout().strides[axis] % mask.sizes()[axis];
    }
    result.push_back(beside(x, Tensor(indices)));
  }
  return result;
}

Tensor dynamic_slice(const Tensor& x, const Tensors& starts, const Shape& sizes) {
  constexpr std::string_view kOp = "dynamic_slice";
  check_block(kOp, x, starts, sizes);
  Tensor result = x;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim& whole = x.shape()[axis];
    if (proven(sizes[axis] == whole)) continue;
    if (starts[axis].is_concrete()) {
      const auto start = starts[axis].dtype() == DType::UInt64
                             ? std::min<uint64_t>(starts[axis].item<uint64_t>(), INT64_MAX)
                             : starts[axis].item<int64_t>();
      const Dim first = max(ops::from_end(static_cast<int64_t>(start), whole), 0);
      result = slice(result, axis, min(first, whole - sizes[axis]), sizes[axis]);
    } else {
      result = take(result, block_indices(kOp, starts[axis], sizes[axis], whole), axis);
    }
  }
  return result;
}

Tensor dynamic_update_slice(const Tensor& x, const Tensor& update, const Tensors& starts) {
  constexpr std::string_view kOp = "dynamic_update_slice";
  check_block(kOp, x, starts, update.shape());
  return update_from(x, checked_updates(kOp, update, x), starts, 0);
}

Tensor scatter_update(const Tensor& x, const Tensor& indices, const Tensor& updates, Update how) {
  constexpr std::string_view kOp = "scatter_update";
  if (indices.rank() == 0 || decide(indices.shape().back() > x.rank()) ||
      decide(indices.shape().back() == 0)) {
    fail("{}: the indices {} are no positions in {}.", kOp, indices.shape(), x.shape());
  }
  const auto depth = static_cast<int>(specialize(indices.shape().back()));
  const Shape indexed = ops::head(x.shape(), depth);
  const Shape row = ops::tail(x.shape(), depth);
  const Tensor flat = ops::flat_indices(kOp, unstack(indices, -1), indexed);
  const Shape wanted = ops::joined(flat.shape(), row);
  if (!ir::decide_equal(ir::broadcast_shapes(kOp, wanted, updates.shape()), wanted)) {
    fail("{}: indices {} into {} need updates of {}, not {}.", kOp, indices.shape(), x.shape(),
         wanted, updates.shape());
  }
  constexpr Combiner kCombiners[] = {Combiner::Replace, Combiner::Sum, Combiner::Product,
                                     Combiner::Min, Combiner::Max};
  const Tensor result = ops::scatter(reshape(x, ops::joined({product(indexed)}, row)), flat,
                                     broadcast_to(checked_updates(kOp, updates, x), wanted), 0,
                                     kCombiners[static_cast<int>(how)]);
  return reshape(result, x.shape());
}

Tensor segment_sum(const Tensor& x, const Tensor& ids, const Dim& count) {
  // A scatter adds one term at a time, so a long segment would lose digits in fewer bits.
  const bool widens = is_float(x.dtype()) && x.dtype() != DType::Float64;
  const Tensor terms = widens ? convert(x, DType::Float64) : x;
  return ops::like(segment("segment_sum", Combiner::Sum, terms, ids, count, 0), x);
}

Tensor segment_prod(const Tensor& x, const Tensor& ids, const Dim& count) {
  return segment("segment_prod", Combiner::Product, x, ids, count, 1);
}

Tensor segment_min(const Tensor& x, const Tensor& ids, const Dim& count) {
  return segment("segment_min", Combiner::Min, x, ids, count, highest(x.dtype()));
}

Tensor segment_max(const Tensor& x, const Tensor& ids, const Dim& count) {
  return segment("segment_max", Combiner::Max, x, ids, count, lowest(x.dtype()));
}

}  // namespace plait
