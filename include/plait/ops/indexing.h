// Ops that pick elements by index. Negative indices count from the end, and one that is out of
// range throws `IndexError` when the op runs.
#pragma once

#include "plait/tensor.h"

namespace plait {

Tensor take(const Tensor& x, const Tensor& indices, int axis);

}  // namespace plait
