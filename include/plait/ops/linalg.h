// Products of matrices and tensors, and their diagonals and triangles.
#pragma once

#include <string_view>

#include "plait/tensor.h"

namespace plait {

/// As NumPy's: vectors count as a row or a column, and leading axes broadcast.
Tensor matmul(const Tensor& a, const Tensor& b);
/// Sums over the last axis of `a` and the last but one of `b`.
Tensor dot(const Tensor& a, const Tensor& b);
/// Sums over the pairs of axes. The result has the other axes of `a`, then those of `b`.
Tensor tensordot(const Tensor& a, const Tensor& b, const Ints& a_axes, const Ints& b_axes);
/// The matrix of each element of `a` times each of `b`.
Tensor outer(const Tensor& a, const Tensor& b);
/// NumPy's subscripts, such as "...ij,jk->...ik". Operands are multiplied from left to right.
Tensor einsum(std::string_view subscripts, const Tensors& operands);

// An `offset` counts diagonals above the main one.

/// The diagonal becomes the last axis.
Tensor diagonal(const Tensor& x, int64_t offset = 0, int first = 0, int second = 1);
Tensor trace(const Tensor& x, int64_t offset = 0, int first = 0, int second = 1);
/// A matrix's diagonal, or the square matrix that has a vector as its diagonal.
Tensor diag(const Tensor& x, int64_t offset = 0);
/// Zero above the diagonal of the last two axes.
Tensor tril(const Tensor& x, const Dim& offset = 0);
/// Zero below it.
Tensor triu(const Tensor& x, const Dim& offset = 0);

}  // namespace plait
