// Scaled dot-product attention.
#pragma once

#include <optional>

#include "plait/tensor.h"

namespace plait {

struct AttentionOptions {
  /// These two broadcast to (batch, heads, queries, keys). A query attends where `mask` is true.
  std::optional<Tensor> bias;
  std::optional<Tensor> mask;
  /// One over the root of the width, unless given.
  std::optional<Tensor> scale;
  bool is_causal = false;
  /// If given, scores become `cap * tanh(score / cap)` before they are masked.
  std::optional<Tensor> soft_cap;
};

/// Each is (batch, length, heads, width). Several heads of `query` may share one of the other two.
Tensor dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                             const AttentionOptions& options = {});

}  // namespace plait
