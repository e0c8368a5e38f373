// Calls that run on every run of a program, in order with its other effects.
#pragma once

#include <functional>
#include <span>

#include "ir/callee.h"
#include "plait/tensor.h"

namespace plait {

/// The effect token is in neither the layouts nor the operands.
using OrderedKernel = std::function<void(
    std::span<const Layout> inputs, std::span<const Layout> outputs, Operands from, Operands to)>;

/// One that passes the effect token on, and gives `types` after it.
ir::Callee ordered_callee(std::string name, std::vector<ir::Type> types, OrderedKernel kernel);

/// Adds a node with such a callee to the trace. No tape follows its results.
Tensors bind_ordered(ir::Callee callee, Tensors operands);

}  // namespace plait
