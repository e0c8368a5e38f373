// Optimizers for C++ programs, with Keras's formulas and defaults.
#pragma once

#include <functional>
#include <vector>

#include "plait/variable.h"

namespace plait::nn {

/// Updates a fixed list of weights. Copies share their state.
class Optimizer {
 public:
  /// Updates one weight and its slots. `step` counts from 1.
  using Rule = std::function<void(const Variable& weight, const std::vector<Variable>& slots,
                                  const Tensor& gradient, const Tensor& rate, const Tensor& step)>;

  /// Each weight gets a slot like itself for each of `first_values`.
  Optimizer(std::vector<Variable> weights, double rate, const std::vector<double>& first_values,
            Rule rule);

  /// One gradient for each weight. A weight whose gradient has no value is left alone.
  void apply(const Tensors& gradients) const;
  /// Differentiates `loss()`, applies its gradients, and returns it.
  Tensor minimize(const std::function<Tensor()>& loss) const;

  /// Assigning it needs no new trace.
  const Variable& learning_rate() const { return rate_; }
  /// The rate, the number of steps, and the slots.
  std::vector<Variable> variables() const;

 private:
  std::vector<Variable> weights_;
  Variable rate_;
  Variable steps_;
  std::vector<std::vector<Variable>> slots_;
  Rule rule_;
};

Optimizer sgd(std::vector<Variable> weights, double rate = 0.01, double momentum = 0);
Optimizer adam(std::vector<Variable> weights, double rate = 1e-3, double beta_1 = 0.9,
               double beta_2 = 0.999, double epsilon = 1e-7);
Optimizer adagrad(std::vector<Variable> weights, double rate = 1e-3, double first_total = 0.1,
                  double epsilon = 1e-7);

}  // namespace plait::nn
