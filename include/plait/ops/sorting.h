// Ops that sort, search and pick distinct elements. Indices are int64.
#pragma once

#include <optional>
#include <utility>

#include "plait/tensor.h"

namespace plait {

/// Ascending, with NaN last.
Tensor sort(const Tensor& x, int axis = -1);
/// The `k` largest along the last axis, largest first, and their indices. Ties keep their order.
std::pair<Tensor, Tensor> top_k(const Tensor& x, const Dim& k);
/// An order in which element `kth` is in its sorted place, between the smaller and the larger.
Tensor argpartition(const Tensor& x, const Dim& kth, int axis = -1);

/// Where each value goes into the vector `sorted`: before its equals, or after them if `right`.
Tensor searchsorted(const Tensor& sorted, const Tensor& values, bool right = false);
/// The bin of each element. `edges` rise or fall, and a bin holds its lower edge.
Tensor digitize(const Tensor& x, const Tensor& edges);
Tensor isin(const Tensor& x, const Tensor& candidates);

struct Unique {
  /// In ascending order. No NaN equals another.
  Tensor values;
  /// Where each first occurs.
  Tensor indices;
  /// For each slice of the input, its place in `values`.
  Tensor inverse;
  Tensor counts;
};
/// The distinct slices along `axis`. If there is a `size` they are cut to it, or padded
/// with `fill` or else with the first.
Unique unique(const Tensor& x, int axis, const std::optional<Dim>& size = {},
              const Tensor& fill = {});

}  // namespace plait
