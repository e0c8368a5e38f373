// Special functions. They take integers as float32, and compute in float64.
#pragma once

#include "plait/tensor.h"

namespace plait {

Tensor cbrt(const Tensor& x);
/// sin(pi x) / (pi x).
Tensor sinc(const Tensor& x);
Tensor erfc(const Tensor& x);
/// The logarithm of the gamma function's magnitude.
Tensor lgamma(const Tensor& x);
/// The regularized lower incomplete gamma function.
Tensor gammainc(const Tensor& a, const Tensor& x);
/// The modified Bessel function of the first kind and of order 0.
Tensor i0(const Tensor& x);

}  // namespace plait
