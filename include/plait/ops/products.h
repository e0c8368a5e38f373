// Products and sums of products beyond those of linalg.h.
#pragma once

#include "plait/tensor.h"

namespace plait {

/// Sums over the last axis of each.
Tensor inner(const Tensor& a, const Tensor& b);
/// Sums over all elements.
Tensor vdot(const Tensor& a, const Tensor& b);
Tensor kron(const Tensor& a, const Tensor& b);
/// Of vectors of 2 or 3 elements. Two of 2 give only the third component, without an axis.
Tensor cross(const Tensor& a, const Tensor& b, int a_axis = -1, int b_axis = -1,
             int result_axis = -1);
/// The Euclidean distance from each row of `a` to each of `b`.
Tensor cdist(const Tensor& a, const Tensor& b);

/// Each row is a variable, and each column an observation.
Tensor cov(const Tensor& x);
Tensor corrcoef(const Tensor& x);

/// The area under `y` at the points `x` or, if that has no value, at points `dx` apart.
Tensor trapezoid(const Tensor& y, const Tensor& x = {}, const Tensor& dx = 1, int axis = -1);

}  // namespace plait
