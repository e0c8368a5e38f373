// The bytes that a call needs, by what they are for.
#pragma once

#include "core/variable_state.h"

namespace plait {

/// All but `host` are bytes on `device`.
struct Memory {
  /// Every variable that is not an optimizer's.
  int64_t weights = 0;
  int64_t optimizer_state = 0;
  /// The arguments, and the tensors that a trace holds.
  int64_t inputs = 0;
  int64_t outputs = 0;
  int64_t temporaries = 0;
  Device device = Device::Cpu;
  /// For work on a GPU, the arguments and the variables that lie on the host.
  int64_t host = 0;

  void add(const VariableState& variable) {
    (variable.device() != device     ? host
     : variable.is_optimizer_state() ? optimizer_state
                                     : weights) += variable.layout().bytes();
  }
};

}  // namespace plait
