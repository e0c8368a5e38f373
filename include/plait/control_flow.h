// Choices that a traced function makes when it runs.
#pragma once

#include <functional>

#include "plait/tensor.h"

namespace plait {

using Branch = std::function<Tensors()>;

/// Runs one branch. If the predicate is traced both are traced, and they must give the same types.
/// Branches may use any tensor in scope, assign variables, and be differentiated.
Tensors cond(const Tensor& predicate, const Branch& if_true, const Branch& if_false);

}  // namespace plait
