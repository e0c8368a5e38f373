// Gradient rules: from the gradient of a primitive's output to that of one of its inputs.
#pragma once

#include "trace/tape.h"

namespace plait::ops {

/// The gradient for input `index` of a primitive with one output, in that input's shape and dtype;
/// a tensor without a value where it is zero.
Tensor input_gradient(const TapeEntry& entry, int index, const Tensor& gradient);

/// As above for an elementwise opcode, but in any shape that broadcasts to the output's.
Tensor elementwise_gradient(const TapeEntry& entry, int index, const Tensor& gradient);

/// As `input_gradient`, for a primitive that slides a window.
Tensor window_gradient(const TapeEntry& entry, int index, const Tensor& gradient);

/// The gradients for all inputs of a node that holds graphs. Only those that are `wanted` have a
/// value.
Tensors nested_gradients(const TapeEntry& entry, const std::vector<bool>& wanted,
                         const Tensors& gradients);

/// For a While or a Scan of `length` iterations, only the gradients that are `wanted`.
Tensors loop_gradients(const TapeEntry& entry, const Dim& length, const std::vector<bool>& wanted,
                       const Tensors& gradients);

/// Runs `graph`, shows `between` its outputs, and gives the gradients of its `wanted` inputs, as
/// zeros where they do not matter.
Tensors pull_back(const ir::Graph& graph, Tensors inputs, const std::vector<bool>& wanted,
                  const Tensors& gradients,
                  const std::function<void(const Tensors&)>& between = nullptr);

}  // namespace plait::ops
