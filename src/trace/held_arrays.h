// Arrays whose sizes a program does not know in advance, and so cannot place in its own memory.
#pragma once

#include <map>
#include <string_view>

#include "plait/tensor.h"

namespace plait {

/// The name of the Call that `hold` adds.
inline constexpr std::string_view kHold = "hold";

/// What the kernels of the call under way on this thread have set aside, each under a key that
/// belongs to its node. A node that runs again replaces its arrays, unless it numbers its runs.
class HeldArrays {
 public:
  HeldArrays();
  ~HeldArrays();
  HeldArrays(const HeldArrays&) = delete;
  HeldArrays& operator=(const HeldArrays&) = delete;

  /// Throws `InternalError` outside a call.
  static std::vector<Array>& at(const void* key, int64_t run = 0);

 private:
  HeldArrays* outer_;
  std::map<std::pair<const void*, int64_t>, std::vector<Array>> arrays_;
};

/// A kernel's operand as an array that outlives the run.
Array copy_of_operand(std::byte* data, const Layout& layout);

/// Adds a node that holds a copy of `x` under `key`, and gives a bool scalar that depends on it.
Tensor hold(const Tensor& x, const std::shared_ptr<const void>& key);

}  // namespace plait
