// Ops that pick elements by index. Negative indices count from the end, and one that is out of
// range throws `IndexError` when the op runs.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "plait/tensor.h"

namespace plait {

Tensor take(const Tensor& x, const Tensor& indices, int axis);
/// `indices` has the rank of `x`, and the two broadcast along every other axis.
Tensor take_along_axis(const Tensor& x, const Tensor& indices, int axis);
/// For each axis, the int64 indices of the elements that are not zero.
Tensors nonzero(const Tensor& x);

/// Python's `start:stop:step`, which is cut to fit its axis. Symbolic sizes need no guard.
struct Slice {
  std::optional<Dim> start;
  std::optional<Dim> stop;
  int64_t step = 1;
};
struct NewAxis {};
struct Ellipsis {};

/// A tensor holds integers, or is a mask.
using Subscript = std::variant<Dim, Slice, NewAxis, Ellipsis, Tensor>;

/// NumPy's `x[subscripts]`.
Tensor subscript(const Tensor& x, const std::vector<Subscript>& subscripts);

/// Python's `start:stop:step` along `axis`, for integer scalars that may be traced. One without a
/// value is left out.
Tensor slice_between(const Tensor& x, int axis, const Tensor& start, const Tensor& stop,
                     int64_t step = 1);

/// The block of shape `sizes` at `starts`, an integer scalar for each axis. As in JAX, a block that
/// would cross an edge is moved until it fits.
Tensor dynamic_slice(const Tensor& x, const Tensors& starts, const Shape& sizes);
/// `x`, with `update` in place of the block that `dynamic_slice` would give.
Tensor dynamic_update_slice(const Tensor& x, const Tensor& update, const Tensors& starts);

/// How an update meets the value in its place. Of several replacements, the last stays.
enum class Update : uint8_t { Replace, Add, Multiply, Min, Max };

/// The last axis of `indices` holds positions along the first axes of `x`.
Tensor scatter_update(const Tensor& x, const Tensor& indices, const Tensor& updates,
                      Update how = Update::Replace);

/// Combines the rows that have the same id. As in Keras, an id outside [0, count) drops its row.
Tensor segment_sum(const Tensor& x, const Tensor& ids, const Dim& count);
Tensor segment_prod(const Tensor& x, const Tensor& ids, const Dim& count);
/// A segment without rows gives the dtype's highest value, or its lowest.
Tensor segment_min(const Tensor& x, const Tensor& ids, const Dim& count);
Tensor segment_max(const Tensor& x, const Tensor& ids, const Dim& count);

}  // namespace plait
