#include "plait/ops/nn_attention.h"

#include <limits>

#include "ops/nn/support.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/linalg.h"
#include "plait/ops/nn_activations.h"
#include "plait/ops/shape.h"
#include "trace/subtrace.h"

namespace plait {
namespace {

/// `given` are the query, the key and the value, of one dtype.
Tensor attend(const Tensors& given, const AttentionOptions& options) {
  const Tensor& query = given[0];
  const Tensor& key = given[1];
  const Dim& heads = query.shape()[2];
  const auto by_head = [&](const Tensor& x) {
    const Shape& is = x.shape();
    Tensor moved = swapaxes(ops::widened(x), 1, 2);
    if (proven(is[2] == heads)) return moved;
    const Shape copies = {is[0], is[2], floor_div(heads, is[2]), is[1], is[3]};
    return reshape(broadcast_to(expand_dims(moved, 2), copies), {is[0], heads, is[1], is[3]});
  };
  // There are fewer queries than scores to scale.
  const Tensor real = ops::widened(given[0]);
  const Tensor scale = options.scale ? astype(*options.scale, real.dtype())
                                     : rsqrt(astype(from_size(query.shape()[3]), real.dtype()));
  Tensor scores = matmul(by_head(real * scale), swapaxes(by_head(given[1]), 2, 3));
  if (options.bias) scores = scores + astype(*options.bias, scores.dtype());
  if (options.soft_cap) scores = *options.soft_cap * tanh(scores / *options.soft_cap);

  std::optional<Tensor> seen;
  if (options.mask) seen = astype(*options.mask, DType::Bool);
  if (options.is_causal) {
    const Tensor past = expand_dims(arange(query.shape()[1]), 1) >= arange(key.shape()[1]);
    seen = seen ? *seen & past : past;
  }
  // It is finite, so that a query which sees nothing gives the mean of the values and not NaN.
  if (seen) scores = where(*seen, scores, -0.7 * std::numeric_limits<float>::max());
  return ops::narrowed(swapaxes(matmul(softmax(scores, -1), by_head(given[2])), 1, 2),
                       given[0].dtype());
}

}  // namespace

Tensor dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                             const AttentionOptions& options) {
  constexpr std::string_view kOp = "dot_product_attention";
  if (query.rank() != 4 || key.rank() != 4 || value.rank() != 4) {
    fail("`{}` only supports 4D inputs, not {}, {} and {}.", kOp, query.shape(), key.shape(),
         value.shape());
  }
  const Dim& heads = query.shape()[2];
  const Dim& shared = key.shape()[2];
  if (decide(shared == 0) || !decide(mod(heads, shared) == 0) ||
      !decide(value.shape()[2] == shared)) {
    fail("{}: the heads of {} cannot share those of {} and {}.", kOp, query.shape(), key.shape(),
         value.shape());
  }
  const Tensors given = ops::promoted(kOp, std::array{query, key, value}, true);
  return composite({.name = "attention"}, {}, [&] { return Tensors{attend(given, options)}; })[0];
}

}  // namespace plait
