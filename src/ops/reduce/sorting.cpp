#include "plait/ops/sorting.h"

#include <algorithm>
#include <cmath>

#include "core/dispatch.h"
#include "ir/rules/rules.h"
#include "ops/reals.h"
#include "plait/autodiff.h"
#include "plait/control_flow.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/indexing.h"
#include "plait/ops/math.h"
#include "plait/ops/reduction.h"
#include "plait/ops/shape.h"
#include "plait/ops/statistics.h"
#include "trace/bind.h"
#include "trace/run_time_size.h"
#include "trace/tensor_data.h"

namespace plait {
namespace {

void check_vector(std::string_view op, const Tensor& x) {
  if (x.rank() != 1) fail("{}: needs a sorted vector, not the shape {}.", op, x.shape());
}

template <class T>
void search(bool right, const Layout& sorted, const Layout& values, Operands operands) {
  // NaN sorts last.
  const auto precedes = [](T a, T b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
  const auto* table = reinterpret_cast<const T*>(operands[0]);
  for (int64_t i = 0; i < values.sizes[0]; ++i) {
    const T value = reinterpret_cast<const T*>(operands[1])[i * values.strides[0]];
    int64_t first = 0;
    for (int64_t end = sorted.sizes[0]; first < end;) {
      const int64_t middle = first + (end - first) / 2;
      const T entry = table[middle * sorted.strides[0]];
      if (right ? !precedes(value, entry) : precedes(entry, value)) {
        first = middle + 1;
      } else {
        end = middle;
      }
    }
    reinterpret_cast<int64_t*>(operands[2])[i] = first;
  }
}

/// The stable order of the rows of a matrix, which compare from their first column on.
Tensor order_of_rows(const Tensor& rows) {
  if (proven(rows.shape()[1] == 1)) return argsort(ravel(rows));
  const auto by_column = [](const Tensors& order, const Tensors& column) {
    return ScanResult{{take(order[0], argsort(take(column[0], order[0], 0)), 0)}, {}};
  };
  return scan(by_column, {arange(rows.shape()[0])}, {transpose(stop_gradient(rows))}, {}, true)
      .state[0];
}

}  // namespace

Tensor sort(const Tensor& x, int axis) {
  axis = ops::checked_axis("sort", x, axis);
  return take_along_axis(x, argsort(x, axis), axis);
}

std::pair<Tensor, Tensor> top_k(const Tensor& x, const Dim& k) {
  // Nothing can be assumed of such a count. If it is too large, `take` raises.
  const bool is_late = x.rank() > 0 && is_run_time_size(k) && !proven(k <= x.shape().back());
  Tensor indices = bind(ir::Primitive::ArgLargest, {ops::widened(x)},
                        {.starts = {is_late ? x.shape().back() : k}});
  if (is_late) {
    if (decide(k < 0)) fail("top_k: cannot pick {} from {}.", k, x.shape());
    indices = take(indices, arange(k), -1);
  }
  return {take_along_axis(x, indices, -1), indices};
}

Tensor argpartition(const Tensor& x, const Dim& kth, int axis) {
  axis = ops::checked_axis("argpartition", x, axis);
  if (decide(kth >= x.shape()[axis]) || decide(kth < -x.shape()[axis])) {
    fail("argpartition: axis {} of {} has no element {}.", axis, x.shape(), kth);
  }
  return argsort(x, axis);
}

Tensor searchsorted(const Tensor& sorted, const Tensor& values, bool right) {
  check_vector("searchsorted", sorted);
  Tensors operands = ops::promoted("searchsorted", std::array{sorted, values});
  if (operands[0].dtype() == DType::String) fail<TypeError>("searchsorted: cannot order strings.");
  operands = {ops::widened(operands[0]), ravel(ops::widened(operands[1]))};
  const auto infer = [](ir::InputTypes in) {
    return std::vector<ir::Type>{{DType::Int64, in[1].shape}};
  };
  const auto prepare = [right](std::span<const Layout> in, std::span<const Layout> /*out*/,
                               int /*workers*/) {
    const auto run = dispatch_arithmetic(in[0].dtype, []<class T>() { return &search<T>; });
    return Kernel{[=, table = in[0], wanted = in[1]](Operands at, std::byte* /*scratch*/) {
      run(right, table, wanted, at);
    }};
  };
  return reshape(
      ops::call({"searchsorted", right ? "right" : "left", 0, infer, prepare}, operands)[0],
      values.shape());
}

Tensor digitize(const Tensor& x, const Tensor& edges) {
  check_vector("digitize", edges);
  const Dim& count = edges.shape()[0];
  if (decide(count == 0)) return zeros(x.shape(), DType::Int64);
  const Tensor rises = reshape(slice(edges, 0, 0, 1) <= slice(edges, 0, count - 1, 1), {});
  const Tensor bins = searchsorted(where(rises, edges, flip(edges)), x, true);
  return where(rises, bins, from_size(count) - bins);
}

Tensor isin(const Tensor& x, const Tensor& candidates) {
  const Tensor sorted = sort(ravel(candidates));
  return (searchsorted(sorted, x, true) > searchsorted(sorted, x, false)) & ~isnan(x);
}

Tensor bincount(const Tensor& x, const Tensor& weights, const Dim& length) {
  const int axis = ops::checked_axis("bincount", x, -1);
  if (decide(length < 0)) fail("bincount: the length {} is negative.", length);
  if (weights.has_value() && !ir::decide_equal(weights.shape(), x.shape())) {
    fail("bincount: the weights {} do not suit {}.", weights.shape(), x.shape());
  }
  const Tensor bins =
      ops::as_indices("bincount", x.dtype() == DType::Bool ? astype(x, DType::Int32) : x);
  Tensor terms = weights.has_value() ? weights : broadcast_to(astype(1, DType::Int32), x.shape());
  if (terms.dtype() == DType::Bool) terms = astype(terms, DType::Int32);
  // A scatter adds one term at a time, so a full bin would lose digits in fewer bits.
  const DType dtype = terms.dtype();
  const bool widens = is_float(dtype) && dtype != DType::Float64;
  if (widens) terms = astype(terms, DType::Float64);
  // What is left out goes to one more bin, which is cut off.
  const Tensor spare = from_size(length);
  const Tensor table = zeros(ops::joined(ops::head(x.shape(), axis), {length + 1}), terms.dtype());
  const Tensor indices = where((bins >= 0) & (bins < spare), bins, spare);
  const Tensor sums =
      slice(ops::scatter(table, indices, terms, axis, Combiner::Sum), axis, 0, length);
  return widens ? astype(sums, dtype) : sums;
}

Tensor histogram_at(const Tensor& x, const Tensor& edges) {
  check_vector("histogram", edges);
  const Dim bins = edges.shape()[0] - 1;
  if (decide(bins < 1)) fail("histogram: needs at least one bin.");
  const Tensor values = ravel(x);
  const Tensor is_at_end = values == slice(edges, 0, bins, 1);
  return bincount(where(is_at_end, from_size(bins), searchsorted(edges, values, true)) - 1, {},
                  bins);
}

std::pair<Tensor, Tensor> histogram(const Tensor& x, const Dim& bins, const Tensor& low,
                                    const Tensor& high) {
  if (decide(bins < 1)) fail("histogram: needs at least one bin, not {}.", bins);
  const Tensor values = ops::as_float("histogram", x);
  const bool is_empty = !(low.has_value() && high.has_value()) && decide(product(x.shape()) == 0);
  const Tensor first = ops::as_double(low.has_value() ? low : is_empty ? 0 : min(values));
  const Tensor last = ops::as_double(high.has_value() ? high : is_empty ? 1 : max(values));
  const Tensor margin = where(first == last, 0.5, 0.0);
  const Tensor edges = linspace(first - margin, last + margin, bins + 1, true, values.dtype());
  return {histogram_at(values, edges), edges};
}

Unique unique(const Tensor& x, int axis, const std::optional<Dim>& size, const Tensor& fill) {
  axis = ops::checked_axis("unique", x, axis);
  if (size && decide(*size < 0)) fail("unique: the size {} is negative.", *size);
  const Dim& length = x.shape()[axis];
  if (decide(length == 0)) {
    Shape shape = x.shape();
    shape[axis] = size.value_or(0);
    const Tensor none = zeros({shape[axis]}, DType::Int64);
    return {full(shape, fill.has_value() ? fill : 0, x.dtype()), none, arange(0), none};
  }
  const Tensor moved = moveaxis(x, {axis}, {0});
  const Tensor rows = reshape(moved, {length, product(ops::tail(moved.shape(), 1))});
  const Tensor order = order_of_rows(rows);
  const Tensor sorted = take(rows, order, 0);
  const Tensor positions = arange(length);
  const Tensor is_new =
      any(sorted != take(sorted, maximum(positions - 1, 0), 0), 1) | (positions == 0);
  const Tensor group = cumsum(astype(is_new, DType::Int64), 0) - 1;
  const Dim count = size ? *size : run_time_size(max(group) + 1, {"unique", 1});
  const Tensor counts = astype(bincount(group, {}, count), DType::Int64);
  const Tensor indices = where(counts > 0, segment_min(order, group, count), slice(order, 0, 0, 1));
  Tensor values = take(moved, indices, 0);
  if (fill.has_value()) {
    const Tensor is_found = reshape(counts > 0, ops::joined({count}, Shape(x.rank() - 1, 1)));
    values = where(is_found, values, astype(fill, x.dtype()));
  }
  return {moveaxis(values, {0}, {axis}), indices, segment_sum(group, order, length), counts};
}

}  // namespace plait
