// Ops that summarise or order the elements along an axis.
#pragma once

#include <utility>

#include "plait/ops/axes.h"
#include "plait/tensor.h"

namespace plait {

/// The squared deviations' sum, over their count less `ddof`.
Tensor var(const Tensor& x, const Axes& axes = {}, bool keepdims = false, int64_t ddof = 0);
Tensor stddev(const Tensor& x, const Axes& axes = {}, bool keepdims = false, int64_t ddof = 0);
/// `weights` has the rank of `x`, or else its sizes along `axes`. Without a value, they are equal.
Tensor average(const Tensor& x, const Tensor& weights, const Axes& axes = {},
               bool keepdims = false);
Tensor count_nonzero(const Tensor& x, const Axes& axes = {}, bool keepdims = false);

/// Each element less the one before it, `order` times over.
Tensor diff(const Tensor& x, int order = 1, int axis = -1);

/// Ascending, with NaN last.
Tensor sort(const Tensor& x, int axis = -1);
/// The `k` largest along the last axis, largest first, and their indices. Ties keep their order.
std::pair<Tensor, Tensor> top_k(const Tensor& x, const Dim& k);

}  // namespace plait
