// Runs a long chain of ops on large arrays as one loop, even outside a traced function.
#pragma once

#include <functional>

#include "plait/tensor.h"

namespace plait {

/// `make(shape)`, for a `make` that reads no variable. If ops run at once and the shape is large,
/// it is compiled first, so that only its result ever exists whole.
Tensor make_fused(const Shape& shape, const std::function<Tensor(const Shape&)>& make);

}  // namespace plait
