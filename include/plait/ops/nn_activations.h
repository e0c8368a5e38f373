// Activation functions. Those that are not piecewise linear take integers as float32.
#pragma once

#include "plait/ops/axes.h"
#include "plait/tensor.h"

namespace plait {

Tensor relu6(const Tensor& x);
Tensor leaky_relu(const Tensor& x, const Tensor& negative_slope = 0.2);
Tensor elu(const Tensor& x, const Tensor& alpha = 1.0);
Tensor celu(const Tensor& x, const Tensor& alpha = 1.0);
Tensor selu(const Tensor& x);
/// If `approximate`, uses tanh in place of the error function.
Tensor gelu(const Tensor& x, bool approximate = true);
Tensor silu(const Tensor& x);
/// The first half of `axis`, times the sigmoid of the second half.
Tensor glu(const Tensor& x, int axis = -1);

Tensor softplus(const Tensor& x);
Tensor sparse_plus(const Tensor& x);
Tensor squareplus(const Tensor& x, const Tensor& b = 4);
Tensor softsign(const Tensor& x);
Tensor log_sigmoid(const Tensor& x);
Tensor sparse_sigmoid(const Tensor& x);
Tensor hard_sigmoid(const Tensor& x);
Tensor hard_silu(const Tensor& x);
Tensor hard_tanh(const Tensor& x);

Tensor tanh_shrink(const Tensor& x);
Tensor soft_shrink(const Tensor& x, const Tensor& threshold = 0.5);
Tensor hard_shrink(const Tensor& x, const Tensor& threshold = 0.5);
/// `x` where it exceeds `limit`, and `otherwise` elsewhere.
Tensor threshold(const Tensor& x, const Tensor& limit, const Tensor& otherwise);

Tensor softmax(const Tensor& x, const Axes& axes = -1);
Tensor log_softmax(const Tensor& x, const Axes& axes = -1);
Tensor logsumexp(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
/// The nearest point to `x` whose entries along `axis` are non-negative and sum to 1.
Tensor sparsemax(const Tensor& x, int axis = -1);

}  // namespace plait
