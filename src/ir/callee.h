// What a Call node runs: a pure kernel that brings its own rules, so it needs no primitive of its
// own.
#pragma once

#include <string>

#include "core/kernel.h"
#include "ir/primitive.h"

namespace plait {
struct TapeEntry;
class Tensor;
}  // namespace plait

namespace plait::ir {

/// The same inputs must give the same outputs, with no other effect than an exception. A string in
/// an output must be one of the inputs', or belong to an array given to `KeptArrays::keep`.
struct Callee {
  std::string name;
  /// With `data`, all that the results depend on beside the inputs. Calls that agree are shared.
  /// Exported files hold the name and both of these: see export/callees.cpp.
  std::string settings;
  /// How many leading axes all inputs and outputs have in common, with the work at each index
  /// independent of the rest. A node with one output may be tiled along them.
  int mapped_axes = 0;
  /// As `Rules::infer`. It is asked again for a tile, and so must not capture mapped sizes.
  std::function<std::vector<Type>(InputTypes inputs)> infer;
  /// The inputs may have any strides, and the outputs are contiguous. The kernel runs on the host.
  std::function<Kernel(std::span<const Layout> inputs, std::span<const Layout> outputs,
                       int workers)>
      prepare;
  /// The exception to purity. Such a call passes the effect token on, so it keeps its place. The
  /// strings that it gives last only until it runs again.
  bool has_effects = false;
  /// From the gradients of the outputs to those of the inputs, of which only the `wanted` ones are
  /// read. A tensor without a value stands for zeros. Without this rule, differentiating throws.
  std::function<std::vector<Tensor>(const TapeEntry& call, const std::vector<bool>& wanted,
                                    const std::vector<Tensor>& gradients)>
      gradient;
  /// What is too large for `settings`, such as a vocabulary. It is compared by address.
  Array data;
  /// Whether its outputs are its first inputs. It then has no kernel, and is there for its
  /// gradient.
  bool is_identity = false;
  /// For a call with effects: gives a callee that has none, and gives the same results again later
  /// in the same run. It is asked when a gradient replays the graph, and may throw.
  std::function<std::shared_ptr<const Callee>()> replayed;
};

/// `Callee::infer` for outputs whose types are fixed, but for what guards later learn of a size.
std::function<std::vector<Type>(InputTypes)> giving(std::vector<Type> types);

/// `Callee::settings` for a call that no other counts as the same as.
std::string unique_settings();

inline bool same_callee(const Callee* a, const Callee* b) {
  return a == b ||
         (a != nullptr && b != nullptr && a->name == b->name && a->settings == b->settings &&
          a->mapped_axes == b->mapped_axes && a->data.data() == b->data.data());
}

}  // namespace plait::ir
