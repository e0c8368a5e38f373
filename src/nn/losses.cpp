#include "plait/nn/losses.h"

#include "ir/rules/rules.h"
#include "nn/settings.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/nn_losses.h"
#include "plait/ops/reduction.h"

namespace plait::nn {
namespace {

Tensor error_of(std::string_view op, const Tensor& target, const Tensor& prediction) {
  if (!ir::decide_equal(target.shape(), prediction.shape())) {
    fail("{}: the target {} and the prediction {} must have the same shape.", op, target.shape(),
         prediction.shape());
  }
  // The difference of integers, such as pixels, could wrap.
  const bool is_real = is_float(prediction.dtype()) || is_float(target.dtype());
  return (is_real ? prediction : astype(prediction, DType::Float32)) - target;
}

}  // namespace

Tensor mean_squared_error(const Tensor& target, const Tensor& prediction) {
  return mean(square(error_of("mean_squared_error", target, prediction)));
}

Tensor mean_absolute_error(const Tensor& target, const Tensor& prediction) {
  return mean(abs(error_of("mean_absolute_error", target, prediction)));
}

Tensor huber_loss(const Tensor& target, const Tensor& prediction, double delta) {
  check_not_negative("huber_loss", "delta", delta);
  const Tensor size = abs(error_of("huber_loss", target, prediction));
  return mean(where(size <= delta, 0.5 * square(size), delta * (size - 0.5 * delta)));
}

Tensor sigmoid_cross_entropy(const Tensor& target, const Tensor& logits) {
  return mean(binary_crossentropy(target, logits, true));
}

Tensor softmax_cross_entropy(const Tensor& target, const Tensor& logits) {
  return mean(is_float(target.dtype()) ? categorical_crossentropy(target, logits, true)
                                       : sparse_categorical_crossentropy(target, logits, true));
}

}  // namespace plait::nn
