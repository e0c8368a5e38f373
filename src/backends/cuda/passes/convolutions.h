// A convolution and its gradients as single nodes, each a product that makes no patches.
#pragma once

#include <optional>
#include <span>

#include "ir/graph.h"

namespace plait::cuda {

// Their attributes and their first inputs are those of `ir::kConvolution` and its gradients.
extern const ir::NativeOp kConvolve;
extern const ir::NativeOp kConvolveFilter;
/// Its filter is a matrix of taps and filters by channels.
extern const ir::NativeOp kConvolveBack;

/// Adds to `graph` what a Composite computes, if that is one of the three.
std::optional<ir::Value> lower_convolution(ir::Graph& graph, const ir::Node& node,
                                           std::span<const ir::Value> inputs);

}  // namespace plait::cuda
