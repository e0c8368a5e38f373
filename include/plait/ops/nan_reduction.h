// Reductions that leave NaN out. Of nothing but NaN, a sum is 0, a product 1, an index -1, and any
// other result NaN.
#pragma once

#include "plait/ops/axes.h"
#include "plait/tensor.h"

namespace plait {

Tensor nansum(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
Tensor nanprod(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
Tensor nanmean(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
Tensor nanvar(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
Tensor nanstd(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
Tensor nanmin(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
Tensor nanmax(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
Tensor nanargmin(const Tensor& x, int axis, bool keepdims = false);
Tensor nanargmax(const Tensor& x, int axis, bool keepdims = false);
Tensor nancumsum(const Tensor& x, int axis);
Tensor nancumprod(const Tensor& x, int axis);

}  // namespace plait
