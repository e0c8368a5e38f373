// NumPy's `linalg`. The last two axes hold matrices, and any before them a batch. Factoring is done
// in float64, and a result has the dtype of its operands, or float32 if those are integers.
#pragma once

#include <optional>
#include <tuple>
#include <utility>

#include "plait/ops/axes.h"
#include "plait/tensor.h"

namespace plait::linalg {

/// Of the symmetric part of `a`. Throws `ValueError` when it runs, unless that is positive
/// definite.
Tensor cholesky(const Tensor& a, bool upper = false);
/// The inverse of the matrix that has this Cholesky factor.
Tensor cholesky_inverse(const Tensor& factor, bool upper = false);
/// L and U in one matrix, and the int32 row that each row was swapped with.
std::pair<Tensor, Tensor> lu_factor(const Tensor& a);
std::pair<Tensor, Tensor> qr(const Tensor& a, bool complete = false);
/// The ascending eigenvalues of the symmetric part of `a`, and its eigenvectors as columns.
std::pair<Tensor, Tensor> eigh(const Tensor& a);
/// Throws `NotImplementedError` when it runs, if an eigenvalue is complex.
std::pair<Tensor, Tensor> eig(const Tensor& a);
/// U, the descending singular values, and the transpose of V.
std::tuple<Tensor, Tensor, Tensor> svd(const Tensor& a, bool complete = true);
Tensor svdvals(const Tensor& a);

/// `b` holds vectors if it has one axis, or one fewer than `a`. A singular `a` gives inf or NaN.
Tensor solve(const Tensor& a, const Tensor& b);
/// Reads only one triangle of `a`.
Tensor solve_triangular(const Tensor& a, const Tensor& b, bool lower = false);
Tensor inv(const Tensor& a);
/// Singular values up to `rcond` times the largest count as zero. The default suits the dtype.
Tensor pinv(const Tensor& a, const Tensor& rcond = {});
/// The shortest x that minimizes |a x - b|.
Tensor lstsq(const Tensor& a, const Tensor& b, const Tensor& rcond = {});

Tensor det(const Tensor& a);
/// The determinant's sign, and the logarithm of its magnitude.
std::pair<Tensor, Tensor> slogdet(const Tensor& a);
/// How many singular values exceed `tolerance`, as int32.
Tensor matrix_rank(const Tensor& a, const Tensor& tolerance = {});
Tensor matrix_power(const Tensor& a, int64_t exponent);

/// Of any order, with all of `axes` taken as one.
Tensor vector_norm(const Tensor& x, double order = 2, const Axes& axes = {}, bool keepdims = false);
/// Of order 1, 2 or infinity, or the negative of one, over two axes.
Tensor matrix_norm(const Tensor& x, double order, const Axes& axes = {-2, -1},
                   bool keepdims = false);
/// The sum of the singular values.
Tensor nuclear_norm(const Tensor& x, const Axes& axes = {-2, -1}, bool keepdims = false);

}  // namespace plait::linalg
