// Ops that make tensors from sizes and numbers.
#pragma once

#include "plait/tensor.h"

namespace plait {

/// A size as a weakly typed integer scalar. A symbolic one is read when the function runs.
Tensor from_size(const Dim& size);

/// `value`, broadcast to `shape`.
Tensor full(const Shape& shape, const Tensor& value, DType dtype);
Tensor zeros(const Shape& shape, DType dtype = DType::Float32);
Tensor ones(const Shape& shape, DType dtype = DType::Float32);
Tensor zeros_like(const Tensor& x);
Tensor ones_like(const Tensor& x);

/// 0, 1, ..., count - 1.
Tensor arange(const Dim& count, DType dtype = DType::Int64);
/// Python's `range`.
Tensor arange(const Dim& start, const Dim& stop, const Dim& step, DType dtype = DType::Int64);
/// The same for real numbers, computed in float64.
Tensor arange_real(double start, double stop, double step, DType dtype = DType::Float32);
/// For scalars that may be traced. An integer that `dtype` cannot hold throws `OverflowError`.
Tensor arange_between(const Tensor& start, const Tensor& stop, const Tensor& step, DType dtype);
/// `count` evenly spaced values along a new first axis, computed in float64.
Tensor linspace(const Tensor& start, const Tensor& stop, const Dim& count, bool endpoint = true,
                DType dtype = DType::Float32);

/// Ones on the diagonal that is `offset` above the main one.
Tensor eye(const Dim& rows, const Dim& columns, const Dim& offset = 0,
           DType dtype = DType::Float32);

}  // namespace plait
