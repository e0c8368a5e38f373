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

}  // namespace plait
