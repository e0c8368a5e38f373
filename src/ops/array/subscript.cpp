// NumPy's `x[...]`: one window for the integers and slices, then one gather for the tensors.
#include <algorithm>
#include <numeric>

#include "ir/rules/rules.h"
#include "ops/array/subscript.h"
#include "ops/support.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/indexing.h"
#include "plait/ops/shape.h"
#include "trace/bind.h"
#include "trace/run_time_size.h"
#include "trace/tensor_data.h"

namespace plait {
namespace {

Dim least(const Dim& a, const Dim& b) {
  return proven(a <= b) ? a : proven(b <= a) ? b : min(a, b);
}
Dim most(const Dim& a, const Dim& b) { return proven(a >= b) ? a : proven(b >= a) ? b : max(a, b); }

struct AxisWindow {
  Dim start;
  Dim count;
  int64_t step = 1;
};

/// The start of an empty window is never read, so each bound needs only one clamp. That gives
/// `x[1:]` and `x[:-1]` the same expression for their length.
AxisWindow window_of(const Slice& slice, const Dim& size) {
  if (slice.step == 0) fail("index: the step of a slice cannot be 0.");
  const int64_t step = std::clamp(slice.step, -ops::kBeyondAnySize, ops::kBeyondAnySize);
  const auto position = [&](const Dim& bound) { return ops::from_end(resolve(bound), size); };
  if (step > 0) {
    const Dim start = slice.start ? most(position(*slice.start), 0) : 0;
    const Dim stop = slice.stop ? least(position(*slice.stop), size) : size;
    return {start, most(ceil_div(stop - start, step), 0), step};
  }
  const Dim start = slice.start ? least(position(*slice.start), size - 1) : size - 1;
  const Dim stop = slice.stop ? most(position(*slice.stop), -1) : -1;
  return {start, most(ceil_div(start - stop, -step), 0), step};
}

int axes_used(const Subscript& item) {
  if (const auto* x = std::get_if<Tensor>(&item)) return x->dtype() == DType::Bool ? x->rank() : 1;
  return std::holds_alternative<Dim>(item) || std::holds_alternative<Slice>(item) ? 1 : 0;
}

bool picks(const Subscript& item) {
  return std::holds_alternative<Dim>(item) || std::holds_alternative<Tensor>(item);
}

/// Walks the subscripts and the axes of `x` together.
class Selection {
 public:
  Selection(const Tensor& x, int spare_axes) : x_(x), spare_axes_(spare_axes) {}

  void operator()(const Dim& index) {
    const Dim size = next_size();
    if (decide(index >= size) || decide(index < -size)) {
      fail<IndexError>("index: {} is out of range for axis {} of {}.", index, axis(), x_.shape());
    }
    narrow({ops::from_end(index, size), 1});
  }

  void operator()(const Slice& slice) { keep(window_of(slice, next_size())); }
  void operator()(NewAxis /*axis*/) { shape_.push_back(1); }

  void operator()(Ellipsis /*rest*/) {
    for (; spare_axes_ > 0; --spare_axes_) keep({0, next_size()});
  }

  void operator()(const Tensor& index) {
    if (index.dtype() == DType::Bool) return add_mask(index);
    if (!is_integer(index.dtype())) {
      fail<IndexError>("index: a tensor index holds integers or bools, not {}.", index.dtype());
    }
    add_indices(index);
    keep({0, next_size()});
  }

  int rank() const { return static_cast<int>(shape_.size()); }

  /// The axes of the index tensors come at `position` in the result.
  Tensor finish(int position) const {
    const bool whole = identical(window_.shape, x_.shape()) &&
                       window_.steps == Ints::filled(x_.rank(), 1) &&
                       identical(window_.starts, Shape(x_.rank()));
    Tensor view = reshape(whole ? x_ : bind(ir::Primitive::Slice, {x_}, window_), shape_);
    if (indices_.empty()) return view;
    const Shape sizes = ops::sizes_at(shape_, indexed_);
    const Tensor moved =
        moveaxis(view, indexed_, Ints::range(position, position + indexed_.size()));
    const Shape before = ops::joined(ops::head(moved.shape(), position), {product(sizes)});
    const Shape merged = ops::joined(before, ops::tail(moved.shape(), position + indexed_.size()));
    return take(reshape(moved, merged), ops::flat_indices("index", indices_, sizes), position);
  }

 private:
  int axis() const { return window_.steps.size(); }
  Dim next_size() const { return x_.shape()[axis()]; }

  void narrow(const AxisWindow& window) {
    window_.starts.push_back(window.start);
    window_.shape.push_back(window.count);
    window_.steps.push_back(window.step);
  }

  void keep(const AxisWindow& window) {
    narrow(window);
    shape_.push_back(window.count);
  }

  void add_indices(const Tensor& indices) {
    indexed_.push_back(rank());
    indices_.push_back(indices);
  }

  void add_mask(const Tensor& mask) {
    if (!ir::decide_equal(mask.shape(), ops::head(ops::tail(x_.shape(), axis()), mask.rank()))) {
      fail<IndexError>("index: the mask {} does not suit {} from axis {}.", mask.shape(),
                       x_.shape(), axis());
    }
    if (mask.rank() == 0) {
      add_indices(nonzero(expand_dims(mask, 0))[0]);
      shape_.push_back(1);
    } else {
      for (const Tensor& indices : nonzero(mask)) (*this)(indices);
    }
  }

  const Tensor& x_;
  int spare_axes_;
  ir::Attributes window_;
  /// The window's shape, less the axes that integers pick from, and with the new ones.
  Shape shape_;
  /// The axes of `shape_` that `indices_` pick from.
  Ints indexed_;
  Tensors indices_;
};

}  // namespace

int ops::axis_of_subscript(const std::vector<Subscript>& subscripts, size_t index, int rank) {
  const auto item = subscripts.begin() + static_cast<int64_t>(index);
  const auto is_ellipsis = [](const Subscript& x) { return std::holds_alternative<Ellipsis>(x); };
  const auto count = [](auto first, auto last) {
    return std::transform_reduce(first, last, 0, std::plus(), axes_used);
  };
  if (count(subscripts.begin(), subscripts.end()) > rank) {
    fail<IndexError>("index: there are too many indices for {} axes.", rank);
  }
  return std::any_of(subscripts.begin(), item, is_ellipsis) ? rank - count(item, subscripts.end())
                                                            : count(subscripts.begin(), item);
}

Tensor slice_between(const Tensor& x, int axis, const Tensor& start, const Tensor& stop,
                     int64_t step) {
  if (step == 0) fail("index: the step of a slice cannot be 0.");
  step = std::clamp(step, -ops::kBeyondAnySize, ops::kBeyondAnySize);
  axis = ops::checked_axis("index", x, axis);
  const Tensor size = astype(from_size(x.shape()[axis]), DType::Int64);
  const Tensor low = astype(step > 0 ? 0 : -1, DType::Int64);
  const Tensor high = size + low;
  const auto position = [&](const Tensor& bound, const Tensor& otherwise) {
    if (!bound.has_value()) return otherwise;
    if (!is_integer(bound.dtype()) || bound.rank() != 0) {
      fail<TypeError>("index: a slice's bound must be an integer scalar, not {}.", type_of(bound));
    }
    const Tensor wide = astype(bound, DType::Int64);
    return minimum(maximum(where(wide < 0, wide + size, wide), low), high);
  };
  const Tensor first = position(start, step > 0 ? low : high);
  const Tensor last = position(stop, step > 0 ? high : low);
  const Dim count = run_time_size(maximum(-floor_divide(first - last, step), 0), {"slice"});
  // A view has its start built in, so a loop would prepare its kernels anew for each.
  if (start.has_value() || step < 0) return take(x, arange(count) * step + first, axis);
  return slice(x, axis, 0, count, step);
}

Tensor subscript(const Tensor& x, const std::vector<Subscript>& subscripts) {
  int used = 0;
  int ellipses = 0;
  for (const Subscript& item : subscripts) {
    used += axes_used(item);
    ellipses += std::holds_alternative<Ellipsis>(item) ? 1 : 0;
  }
  if (ellipses > 1) fail<IndexError>("index: there can be only one ellipsis.");
  if (used > x.rank()) fail<IndexError>("index: {} indices are too many for {}.", used, x.shape());

  // NumPy's rule: picked axes stay in place if their subscripts are adjacent, and else go first.
  const auto first = std::find_if(subscripts.begin(), subscripts.end(), picks);
  const bool adjacent =
      std::none_of(std::find_if_not(first, subscripts.end(), picks), subscripts.end(), picks);
  Selection selection(x, x.rank() - used);
  int position = 0;
  for (auto item = subscripts.begin(); item != subscripts.end(); ++item) {
    if (item == first && adjacent) position = selection.rank();
    std::visit(selection, *item);
  }
  selection(Ellipsis{});
  return selection.finish(position);
}

}  // namespace plait
