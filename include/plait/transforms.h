// Functions that change how other functions are differentiated or applied.
#pragma once

#include <functional>
#include <utility>

#include "plait/tensor.h"

namespace plait {

using TensorFunction = std::function<Tensors(const Tensors&)>;

/// `values`, as if `inputs` alone had made them. `pull_back` takes a gradient for each value and
/// gives one for each input, where a tensor without a value stands for zeros.
Tensors with_gradient(const Tensors& values, const Tensors& inputs, TensorFunction pull_back);

/// `body()`. In a traced function its gradient runs it again, and keeps nothing that it computed.
Tensors remat(const std::function<Tensors()>& body);

/// `function(primals)`, and its derivative along `tangents`.
std::pair<Tensors, Tensors> jvp(const TensorFunction& function, const Tensors& primals,
                                const Tensors& tangents);

/// Takes an earlier and a later block of elements, and combines each pair.
using Combine = std::function<Tensors(const Tensors& earlier, const Tensors& later)>;
/// The running results of an associative `combine` along `axis`, in logarithmically many steps.
Tensors associative_scan(const Combine& combine, Tensors elements, bool reverse = false,
                         int axis = 0);

}  // namespace plait
