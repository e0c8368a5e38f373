// Seeing into a function while it runs.
#pragma once

#include <functional>
#include <span>

#include "plait/tensor.h"

namespace plait {

/// Calls `effect` with the values of `operands`: now, or if traced on every call, in program order
/// with the other effects. The arrays are on the host, and valid only while it runs.
void run_effect(std::function<void(std::span<const Array>)> effect, const Tensors& operands);

/// While one lives, functions on this thread run op by op, and the first op that makes a NaN or an
/// infinity out of finite values throws `FloatingPointError`.
class NumericsCheck {
 public:
  NumericsCheck();
  ~NumericsCheck();
  NumericsCheck(const NumericsCheck&) = delete;
  NumericsCheck& operator=(const NumericsCheck&) = delete;
};

}  // namespace plait
