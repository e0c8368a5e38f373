// The check that `bind` makes of each result under a NumericsCheck.
#pragma once

#include <span>

#include "ir/primitive.h"
#include "plait/tensor.h"

namespace plait {

bool is_checking_numerics();

void check_result(ir::Primitive primitive, const ir::Attributes& attributes,
                  std::span<const Tensor> inputs, const Tensor& result);

}  // namespace plait
