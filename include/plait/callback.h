// Runs the host's own code in the middle of a traced function.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "plait/tensor.h"

namespace plait {

struct CallbackResult {
  DType dtype = DType::Float32;
  /// A size without a value may differ between calls.
  std::vector<std::optional<Dim>> shape;
  /// Optionally, the shape that it nearly always has. A trace then relies on that where an op needs
  /// it, and a call that breaks what it relied on throws `ValueError`.
  Ints usual;
};

/// `function(operands)`: now, or if traced on every call, in program order with the other effects.
/// It runs eagerly, and no gradient flows through it. Throws unless it gives `results`.
Tensors callback(std::function<Tensors(const Tensors&)> function,
                 std::vector<CallbackResult> results, const Tensors& operands);

}  // namespace plait
