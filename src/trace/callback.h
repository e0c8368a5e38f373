// A callback whose host has a say in whether a gradient may go around it.
#pragma once

#include "plait/callback.h"

namespace plait {

/// As the public one. `before_replay` is called, and may throw, when the gradient of a loop or a
/// branch is about to take the callback's results for constants.
Tensors callback(std::function<Tensors(const Tensors&)> function,
                 std::vector<CallbackResult> results, const Tensors& operands,
                 std::function<void()> before_replay);

}  // namespace plait
