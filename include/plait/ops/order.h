// Ops that go by the order of elements: quantiles, searches and counts. Indices are int64.
#pragma once

#include <optional>
#include <utility>

#include "plait/ops/axes.h"
#include "plait/tensor.h"

namespace plait {

/// What a quantile is if it lies between two elements.
enum class Between : uint8_t { Linear, Lower, Higher, Midpoint, Nearest };

/// The axes of `q` lead the result. Where `q` is outside [0, 1] the result is NaN.
Tensor quantile(const Tensor& x, const Tensor& q, const Axes& axes = {},
                Between method = Between::Linear, bool keepdims = false);
/// Leaves NaN out.
Tensor nanquantile(const Tensor& x, const Tensor& q, const Axes& axes = {},
                   Between method = Between::Linear, bool keepdims = false);
Tensor median(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
Tensor nanmedian(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
/// The maximum less the minimum.
Tensor ptp(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
/// An order in which element `kth` is in its sorted place, between the smaller and the larger.
Tensor argpartition(const Tensor& x, const Dim& kth, int axis = -1);

/// Where each value goes into the vector `sorted`: before its equals, or after them if `right`.
Tensor searchsorted(const Tensor& sorted, const Tensor& values, bool right = false);
/// The bin of each element. `edges` rise or fall, and a bin holds its lower edge.
Tensor digitize(const Tensor& x, const Tensor& edges);
Tensor isin(const Tensor& x, const Tensor& candidates);

/// How often each of 0, 1, ..., `length` - 1 occurs along the last axis, as int32, or the sums of
/// the `weights` if those have a value. Other numbers are left out.
Tensor bincount(const Tensor& x, const Tensor& weights, const Dim& length);
/// The counts and the edges of equal bins. A bound without a value is the extreme of `x`.
std::pair<Tensor, Tensor> histogram(const Tensor& x, const Dim& bins, const Tensor& low = {},
                                    const Tensor& high = {});
/// The counts between rising `edges`. The last bin holds its upper edge too.
Tensor histogram_at(const Tensor& x, const Tensor& edges);

struct Unique {
  /// In ascending order. No NaN equals another.
  Tensor values;
  /// Where each first occurs.
  Tensor indices;
  /// For each slice of the input, its place in `values`.
  Tensor inverse;
  Tensor counts;
};
/// The distinct slices along `axis`. A traced `x` needs a `size`, to which they are cut, or padded
/// with `fill` or else with the first.
Unique unique(const Tensor& x, int axis, const std::optional<Dim>& size = {},
              const Tensor& fill = {});

}  // namespace plait
