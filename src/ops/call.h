// Binds a Call, and makes the callees that treat each element on its own.
#pragma once

#include "core/loop_nest.h"
#include "ir/callee.h"
#include "trace/bind.h"

namespace plait::ops {

inline Tensors call(ir::Callee callee, const Tensors& inputs) {
  return bind_all(ir::Primitive::Call, inputs,
                  {.callee = std::make_shared<const ir::Callee>(std::move(callee))});
}

using GradientRule = decltype(ir::Callee::gradient);

/// The elements at one index of the inputs, then that of the output.
using Elements = LoopNest::Pointers;

template <class T>
T& element(std::byte* address) {
  return *reinterpret_cast<T*>(address);
}
inline const std::string& text_at(std::byte* address) {
  return *element<const std::string*>(address);
}

/// Calls `visit(elements)` at each index of `inputs`, up to three of them, which broadcast.
Tensor call_on_elements(std::string name, std::string settings, Tensors inputs, DType output,
                        std::function<void(const Elements&)> visit, GradientRule gradient = {},
                        Array data = {});

/// The first `count` of `inputs`, which `gradient` differentiates for all of them.
Tensors call_for_gradient(size_t count, const Tensors& inputs, GradientRule gradient);

}  // namespace plait::ops
