// Attention and its gradients as single nodes, which store no scores.
#pragma once

#include <span>

#include "ir/graph.h"

namespace plait::cuda {

// Their attributes and inputs are those of `ir::kAttention` and `ir::kAttentionGradients`.
extern const ir::NativeOp kAttend;
extern const ir::NativeOp kAttendBack;

/// As `Backend::lower_composite`.
std::vector<ir::Value> lower_attention(ir::Graph& graph, const ir::Node& node,
                                       std::span<const ir::Value> inputs);

}  // namespace plait::cuda
