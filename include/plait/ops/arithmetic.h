// NumPy's rarer elementwise arithmetic, and its ops on the bits of floats.
#pragma once

#include "plait/tensor.h"

namespace plait {

// These take integers as float32.
Tensor fabs(const Tensor& x);
Tensor deg2rad(const Tensor& x);
Tensor rad2deg(const Tensor& x);
/// The argument of a real number: 0 or pi.
Tensor angle(const Tensor& x);
Tensor hypot(const Tensor& a, const Tensor& b);
Tensor heaviside(const Tensor& x, const Tensor& at_zero);
Tensor float_power(const Tensor& a, const Tensor& b);
Tensor logaddexp2(const Tensor& a, const Tensor& b);
/// 0 where `b` is 0.
Tensor divide_no_nan(const Tensor& a, const Tensor& b);
Tensor copysign(const Tensor& magnitude, const Tensor& sign);
Tensor nextafter(const Tensor& x, const Tensor& towards);
Tensor ldexp(const Tensor& x, const Tensor& exponent);

/// Of a number and a NaN, these give the number.
Tensor fmax(const Tensor& a, const Tensor& b);
Tensor fmin(const Tensor& a, const Tensor& b);
/// The remainder that has the sign of `a`.
Tensor fmod(const Tensor& a, const Tensor& b);
Tensor gcd(const Tensor& a, const Tensor& b);
Tensor lcm(const Tensor& a, const Tensor& b);

Tensor signbit(const Tensor& x);
Tensor isposinf(const Tensor& x);
Tensor isneginf(const Tensor& x);
Tensor allclose(const Tensor& a, const Tensor& b, double rtol = 1e-5, double atol = 1e-8,
                bool equal_nan = false);

/// The same bytes as another dtype. If that has another width, the last axis changes its length.
Tensor view(const Tensor& x, DType dtype);

}  // namespace plait
