// The common losses, as scalars: each is the mean over all examples.
#pragma once

#include "plait/tensor.h"

namespace plait::nn {

// The shapes must be equal, since (n, 1) against (n,) would broadcast to a wrong loss.
Tensor mean_squared_error(const Tensor& target, const Tensor& prediction);
Tensor mean_absolute_error(const Tensor& target, const Tensor& prediction);
/// Quadratic up to an error of `delta`, and linear beyond it.
Tensor huber_loss(const Tensor& target, const Tensor& prediction, double delta = 1);
/// `target` holds probabilities.
Tensor sigmoid_cross_entropy(const Tensor& target, const Tensor& logits);

/// The last axis of `logits` is the classes. `target` holds their integer labels, or their
/// probabilities as floats.
Tensor softmax_cross_entropy(const Tensor& target, const Tensor& logits);

}  // namespace plait::nn
