// Reverse-mode differentiation. Gradients are ordinary ops, so they can be traced and
// differentiated again.
#pragma once

#include <functional>
#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "plait/tensor.h"
#include "plait/variable.h"

namespace plait {

class Tape;

/// Records the ops on watched values, on this thread, from `start` until `stop` or its end.
class GradientTape {
 public:
  using Source = std::variant<Tensor, Variable>;

  /// If `watch_variables`, every trainable variable that is read is watched.
  explicit GradientTape(bool watch_variables = true);
  ~GradientTape();
  GradientTape(const GradientTape&) = delete;
  GradientTape& operator=(const GradientTape&) = delete;

  void start();
  void stop();
  /// Forgets what was recorded and watched. An open tape goes on recording.
  void reset();
  /// Throws `TypeError` unless it is a float.
  void watch(const Source& source);
  /// The variables that were read while watched, in order.
  std::vector<Variable> watched_variables() const;

  /// The gradient of the targets' sum with respect to each source; a tensor without a value where
  /// they do not depend on it. `weights`, if given, multiply the targets. May be called again.
  Tensors gradient(const Tensors& targets, const std::vector<Source>& sources,
                   const Tensors& weights = {}) const;
  /// As `gradient`, for each element of `target`, whose axes come first. Without `vectorize` the
  /// elements are differentiated in turn, which needs less memory.
  Tensors jacobian(const Tensor& target, const std::vector<Source>& sources,
                   bool vectorize = true) const;
  /// The Jacobian of each row of `target` for the same row of `source`, on which alone it may
  /// depend.
  Tensor batch_jacobian(const Tensor& target, const Source& source, bool vectorize = true) const;

 private:
  std::shared_ptr<Tape> tape_;
};

using ScalarFunction = std::function<Tensor(const Tensors&)>;

/// `function(arguments)`, which must be a float scalar, and its gradient for each argument.
std::pair<Tensor, Tensors> value_and_grad(const ScalarFunction& function, const Tensors& arguments);
Tensors grad(const ScalarFunction& function, const Tensors& arguments);

/// `x`, as a constant to differentiation.
Tensor stop_gradient(const Tensor& x);

}  // namespace plait
