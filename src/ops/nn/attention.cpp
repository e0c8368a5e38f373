#include "plait/ops/nn_attention.h"

#include "ir/rules/product.h"
#include "ops/nn/support.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/linalg.h"
#include "plait/ops/nn_activations.h"
#include "plait/ops/shape.h"
#include "trace/bind.h"
#include "trace/subtrace.h"

namespace plait {
namespace {

/// `given` are the query, the key and the value, of one dtype. The options have their final
/// dtypes, and a scale.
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
  Tensor scores =
      matmul(by_head(ops::widened(query) * options.scale.value()), swapaxes(by_head(key), 2, 3));
  if (options.bias) scores = scores + *options.bias;
  if (options.soft_cap) scores = *options.soft_cap * tanh(scores / *options.soft_cap);

  std::optional<Tensor> seen = options.mask;
  if (options.is_causal) {
    const Tensor past = expand_dims(arange(query.shape()[1]), 1) >= arange(key.shape()[1]);
    seen = seen ? *seen & past : past;
  }
  if (seen) scores = where(*seen, scores, ir::kUnseenScore);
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
  Tensors given = ops::promoted(kOp, std::array{query, key, value}, true);
  // One tensor may be given twice, and its two gradients must stay apart.
  for (const int i : {1, 2}) given[i] = new_identity(given[i]);
  const DType real = is_half(given[0].dtype()) ? DType::Float32 : given[0].dtype();
  AttentionOptions cast = options;
  cast.scale = options.scale ? astype(*options.scale, real)
                             : rsqrt(astype(from_size(query.shape()[3]), real));
  given.push_back(*cast.scale);
  if (options.bias) given.push_back(cast.bias.emplace(astype(*options.bias, real)));
  if (options.mask) given.push_back(cast.mask.emplace(astype(*options.mask, DType::Bool)));
  return composite(
      {.attention = {options.bias.has_value(), options.mask.has_value(), options.is_causal},
       .name = options.soft_cap ? "capped_attention" : ir::kAttention},
      given, [&] { return Tensors{attend(given, cast)}; })[0];
}

}  // namespace plait
