// Products of matrices and tensors.
#pragma once

#include "plait/tensor.h"

namespace plait {

/// As NumPy's: vectors count as a row or a column, and leading axes broadcast.
Tensor matmul(const Tensor& a, const Tensor& b);

}  // namespace plait
