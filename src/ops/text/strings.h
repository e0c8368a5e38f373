// The elementwise ops that strings have. The operands must be strings, and broadcast.
#pragma once

#include "plait/tensor.h"

namespace plait::ops {

Tensor equal_strings(const Tensor& a, const Tensor& b);
/// `condition` holds bools.
Tensor select_strings(const Tensor& condition, const Tensor& if_true, const Tensor& if_false);

}  // namespace plait::ops
