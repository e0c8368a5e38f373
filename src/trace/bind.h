// The one path that every op takes: it runs a primitive at once or adds it to the trace, and open
// tapes see it either way.
#pragma once

#include <initializer_list>
#include <span>

#include "ir/graph.h"
#include "plait/tensor.h"

namespace plait {

Tensors bind_all(ir::Primitive primitive, std::span<const Tensor> inputs,
                 const ir::Attributes& attributes);

/// For the primitives with one output.
inline Tensor bind(ir::Primitive primitive, std::initializer_list<Tensor> inputs,
                   const ir::Attributes& attributes = {}) {
  return std::move(bind_all(primitive, inputs, attributes).front());
}

/// A view of all of `x`, which tapes tell from `x`.
inline Tensor new_identity(const Tensor& x) {
  return bind(ir::Primitive::Broadcast, {x}, {.shape = x.shape()});
}

/// Binds each node of `graph` in turn, and returns its outputs. Effects do not happen again.
Tensors replay(const ir::Graph& graph, std::span<const Tensor> inputs);
/// Binds one node in that way. `tensors` is by value, and gains its outputs.
void replay(const ir::Node& node, Tensors& tensors);

}  // namespace plait
