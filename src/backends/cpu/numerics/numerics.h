// Decompositions, the Fourier transform and special functions, in float64. Eigen computes them, and
// is slow to compile, so only this folder includes it.
#pragma once

#include <cstdint>
#include <span>

namespace plait::numerics {

/// Strides count elements. A result's elements are contiguous and row-major.
struct Matrix {
  double* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 0;

  double& operator()(int64_t row, int64_t column) const {
    return data[row * row_stride + column * column_stride];
  }
};

/// A kernel's inputs, then its results. A vector is a matrix of one row.
using Operands = std::span<const Matrix>;

/// a; the lower factor. Throws `ValueError` unless `a` is positive definite.
void cholesky(Operands operands);
/// a, b; x.
void solve(Operands operands);
/// a, of which the lower triangle is read, b; x.
void solve_lower(Operands operands);
/// a; the determinant, its sign, the logarithm of its magnitude.
void determinants(Operands operands);
/// a; L and U together, the row that each row was swapped with, where each row of `a` ends up.
void lu(Operands operands);
/// a; Q and R, whose shapes say whether they are complete.
void qr(Operands operands);
/// a, symmetric; the eigenvalues in ascending order, the eigenvectors as columns.
void eigh(Operands operands);
/// The same for any square matrix, in no order. Throws `NotImplementedError` if one is complex.
void eig(Operands operands);
/// a; the singular values, then optionally U and V, whose shapes say whether they are complete.
void svd(Operands operands);
/// The real and imaginary parts of some rows; those of their transforms.
void fft(Operands operands);

double log_gamma(double x);
/// The derivative of `log_gamma` of order `n` + 1.
double polygamma(double n, double x);
/// The regularized lower incomplete gamma function, and its derivative for `a`.
double gammainc(double a, double x);
double gammainc_slope(double a, double x);
/// How a draw from the gamma distribution moves with `alpha` if it keeps its quantile.
double gamma_draw_slope(double alpha, double draw);
double bessel_i0(double x);
double bessel_i1(double x);

}  // namespace plait::numerics
