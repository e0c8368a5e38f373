// Functions that change how other functions are differentiated or applied.
#pragma once

#include <functional>
#include <utility>

#include "plait/autodiff.h"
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

/// `function(primals)`, and a function from a cotangent for each result to one for each primal.
std::pair<Tensors, TensorFunction> vjp(const TensorFunction& function, const Tensors& primals);

/// The derivative of result i for argument j is at [i][j], with the axes of the result first.
std::vector<Tensors> jacobian(const TensorFunction& function, const Tensors& arguments);
std::vector<Tensors> hessian(const ScalarFunction& function, const Tensors& arguments);

/// What `function` gives for each index along the first axis of `arguments`, stacked. It is traced
/// for one example, and each of its ops then runs once for all. If it assigns a variable or has an
/// effect, the examples run in turn.
Tensors vmap(const TensorFunction& function, const Tensors& arguments);

/// Takes an earlier and a later block of elements, and combines each pair.
using Combine = std::function<Tensors(const Tensors& earlier, const Tensors& later)>;
/// The running results of an associative `combine` along `axis`, in logarithmically many steps.
Tensors associative_scan(const Combine& combine, Tensors elements, bool reverse = false,
                         int axis = 0);

}  // namespace plait
