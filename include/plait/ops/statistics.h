// Ops that summarise the elements along axes: moments, quantiles and histograms.
#pragma once

#include <utility>

#include "plait/ops/axes.h"
#include "plait/ops/sorting.h"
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

/// How often each of 0, 1, ..., `length` - 1 occurs along the last axis, as int32, or the sums of
/// the `weights` if those have a value. Other numbers are left out.
Tensor bincount(const Tensor& x, const Tensor& weights, const Dim& length);
/// The counts and the edges of equal bins. A bound without a value is the extreme of `x`.
std::pair<Tensor, Tensor> histogram(const Tensor& x, const Dim& bins, const Tensor& low = {},
                                    const Tensor& high = {});
/// The counts between rising `edges`. The last bin holds its upper edge too.
Tensor histogram_at(const Tensor& x, const Tensor& edges);

}  // namespace plait
