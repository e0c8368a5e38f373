// Arrays whose sizes a program does not know in advance, and so cannot place in its own memory.
#pragma once

#include <unordered_map>

#include "plait/tensor.h"

namespace plait {

/// What the kernels of the call under way on this thread have set aside, each under a key that
/// belongs to its node. A node that runs again replaces its arrays.
class HeldArrays {
 public:
  HeldArrays();
  ~HeldArrays();
  HeldArrays(const HeldArrays&) = delete;
  HeldArrays& operator=(const HeldArrays&) = delete;

  /// Throws `InternalError` outside a call.
  static std::vector<Array>& at(const void* key);

 private:
  HeldArrays* outer_;
  std::unordered_map<const void*, std::vector<Array>> arrays_;
};

/// Adds a node that holds a copy of `x` under `key`, and gives a bool scalar that depends on it.
Tensor hold(const Tensor& x, std::shared_ptr<const void> key);

}  // namespace plait
