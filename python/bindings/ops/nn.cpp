// Binds the neural-network functions.
#include "plait/ops/nn.h"

#include "bindings.h"
#include "plait/ops/elementwise.h"

namespace plait::python {
namespace {

void bind_activations(nb::module_& module) {
  using Unary = Tensor (*)(const Tensor&);
  const std::pair<const char*, Unary> unary[] = {
      {"hard_sigmoid", hard_sigmoid},
      {"hard_silu", hard_silu},
      {"hard_tanh", hard_tanh},
      {"log_sigmoid", log_sigmoid},
      {"relu", relu},
      {"relu6", relu6},
      {"selu", selu},
      {"sigmoid", sigmoid},
      {"silu", silu},
      {"softplus", softplus},
      {"softsign", softsign},
      {"sparse_plus", sparse_plus},
      {"sparse_sigmoid", sparse_sigmoid},
      {"tanh_shrink", tanh_shrink},
  };
  const auto x = "x"_a;
  for (const auto& [name, function] : unary) def(module, name, function, x);
  def(module, "celu", celu, x, "alpha"_a = 1.0);
  def(module, "elu", elu, x, "alpha"_a = 1.0);
  def(module, "gelu", gelu, x, "approximate"_a = true);
  def(module, "glu", glu, x, "axis"_a = -1);
  def(module, "hard_shrink", hard_shrink, x, "threshold"_a = 0.5);
  def(module, "leaky_relu", leaky_relu, x, "negative_slope"_a = 0.2);
  def(module, "soft_shrink", soft_shrink, x, "threshold"_a = 0.5);
  def(module, "squareplus", squareplus, x, "b"_a = 4);
  def(module, "threshold", threshold, x, "threshold"_a, "default_value"_a);
  def(module, "softmax", softmax, x, "axis"_a.none() = -1);
  def(module, "log_softmax", log_softmax, x, "axis"_a.none() = -1);
  def(module, "logsumexp", logsumexp, x, "axis"_a = nb::none(), "keepdims"_a = false);
  def(module, "sparsemax", sparsemax, x, "axis"_a = -1);
}

void bind_normalization(nb::module_& module) {
  const auto x = "x"_a;
  const auto offset = "offset"_a = nb::none();
  const auto scale = "scale"_a = nb::none();
  const auto axis = "axis"_a.none() = -1;
  const auto epsilon = "epsilon"_a = 1e-7;
  def(
      module, "moments",
      [](const Tensor& values, const Axes& axes, bool keepdims) {
        const Moments result = moments(values, axes, keepdims);
        return std::pair(result.mean, result.variance);
      },
      x, "axis"_a = nb::none(), "keepdims"_a = false);
  def(module, "batch_normalization", batch_normalization, x, "mean"_a, "variance"_a, "axis"_a = -1,
      offset, scale, "epsilon"_a = 1e-3);
  def(module, "layer_normalization", layer_normalization, x, scale, offset, axis, epsilon);
  def(module, "rms_normalization", rms_normalization, x, scale, axis, epsilon);
  def(module, "l2_normalize", l2_normalize, x, axis, epsilon);
}

void bind_losses(nb::module_& module) {
  const auto from_logits = "from_logits"_a = false;
  const auto axis = "axis"_a = -1;
  const auto epsilon = "epsilon"_a = 1e-7;
  def(module, "one_hot", one_hot, "labels"_a, "classes"_a, axis, "dtype"_a = "float32");
  def(module, "binary_crossentropy", binary_crossentropy, "target"_a, "output"_a, from_logits,
      epsilon);
  def(module, "categorical_crossentropy", categorical_crossentropy, "target"_a, "output"_a,
      from_logits, axis, epsilon);
  def(module, "sparse_categorical_crossentropy", sparse_categorical_crossentropy, "labels"_a,
      "output"_a, from_logits, axis, epsilon);
}

}  // namespace

void bind_nn(nb::module_ module) {
  bind_activations(module);
  bind_normalization(module);
  bind_losses(module);
  bind_windows(module);
  using Optional = const std::optional<Tensor>&;
  def(
      module, "dot_product_attention",
      [](const Tensor& query, const Tensor& key, const Tensor& value, Optional bias, Optional mask,
         Optional scale, bool is_causal, Optional soft_cap) {
        return dot_product_attention(query, key, value, {bias, mask, scale, is_causal, soft_cap});
      },
      "query"_a, "key"_a, "value"_a, "bias"_a = nb::none(), "mask"_a = nb::none(),
      "scale"_a = nb::none(), "is_causal"_a = false, "soft_cap"_a = nb::none());
}

}  // namespace plait::python
