// The kernels of `linalg` as ops with gradients. They take and give float64 matrices, which the
// caller has checked, and a vector is a matrix of one row.
#pragma once

#include "plait/ops/shape.h"

namespace plait::ops {

inline Tensor transposed(const Tensor& x) { return swapaxes(x, -1, -2); }
inline const Dim& rows_of(const Tensor& x) { return x.shape()[x.rank() - 2]; }
/// The identity that multiplies `x` from the left.
Tensor identity_beside(const Tensor& x);

Tensor solve_square(const Tensor& a, const Tensor& b);
Tensor solve_triangle(const Tensor& a, const Tensor& b, bool lower);
/// The determinant, its sign and the logarithm of its magnitude, each as a 1 by 1 matrix.
Tensors determinants(const Tensor& a);

// Each gives the results of its namesake in numerics.h.
Tensor factor_cholesky(const Tensor& a);
Tensors factor_lu(const Tensor& a);
Tensors factor_qr(const Tensor& a, bool complete);
Tensors factor_eigh(const Tensor& a);
Tensors factor_eig(const Tensor& a);
Tensors factor_svd(const Tensor& a, bool complete);
Tensor singular_values(const Tensor& a);

}  // namespace plait::ops
