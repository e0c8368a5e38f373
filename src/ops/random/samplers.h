// The distributions that need a varying number of random bits for each draw.
#pragma once

#include "plait/tensor.h"

namespace plait::ops {

// Each uint64 of `seeds` gives one draw. The parameters and the results are float64.

/// It is NaN unless `alpha` is at least 1.
Tensor draw_gamma(const Tensor& seeds, const Tensor& alpha);
Tensor draw_binomial(const Tensor& seeds, const Tensor& count, const Tensor& probability);

}  // namespace plait::ops
