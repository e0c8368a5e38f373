#include "plait/nn/optimizers.h"

#include <algorithm>
#include <set>

#include "core/variable_state.h"
#include "ir/rules/rules.h"
#include "nn/settings.h"
#include "plait/autodiff.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"

namespace plait::nn {
namespace {

using Slots = std::vector<Variable>;

}  // namespace

Optimizer::Optimizer(std::vector<Variable> weights, double rate,
                     const std::vector<double>& first_values, Rule rule)
    : weights_(std::move(weights)),
      rate_(astype(rate, DType::Float32), false, "learning_rate"),
      steps_(zeros({}, DType::Int64), false, "steps"),
      rule_(std::move(rule)) {
  check_not_negative("Optimizer", "the rate", rate);
  std::set<const VariableState*> seen;
  for (const Variable& weight : weights_) {
    if (!seen.insert(weight.state().get()).second) {
      fail("Optimizer: weight {} ('{}') is listed twice, and would be updated twice. List it once.",
           seen.size(), weight.name());
    }
    if (!is_float(weight.dtype())) {
      fail<TypeError>("Optimizer: the weight '{}' is {}. Pass trainable_variables().",
                      weight.name(), weight.dtype());
    }
    Slots& slots = slots_.emplace_back();
    for (const double value : first_values) {
      slots.emplace_back(full(weight.shape(), value, weight.dtype()), false,
                         fmt::format("{}_slot_{}", weight.name(), slots.size()));
      slots.back().state()->mark_as_optimizer_state();
    }
  }
}

void Optimizer::apply(const Tensors& gradients) const {
  if (gradients.size() != weights_.size()) {
    fail("Optimizer: got {} gradients for {} weights.", gradients.size(), weights_.size());
  }
  if (std::ranges::none_of(gradients, &Tensor::has_value)) {
    fail("Optimizer: the loss depends on none of the weights.");
  }
  for (size_t i = 0; i < weights_.size(); ++i) {
    if (gradients[i].has_value() && !ir::decide_equal(gradients[i].shape(), weights_[i].shape())) {
      fail("Optimizer: gradient {} is {}, and its weight {}.", i, gradients[i].shape(),
           weights_[i].shape());
    }
  }
  steps_.assign_add(1);
  for (size_t i = 0; i < weights_.size(); ++i) {
    if (!gradients[i].has_value()) continue;
    // In 16 bits Adam's 0.999 to the power of the step would be 1, and no weight would move.
    const DType dtype = is_half(weights_[i].dtype()) ? DType::Float32 : weights_[i].dtype();
    rule_(weights_[i], slots_[i], gradients[i], astype(rate_, dtype), astype(steps_, dtype));
  }
}

Tensor Optimizer::minimize(const std::function<Tensor()>& loss) const {
  const std::vector<GradientTape::Source> sources(weights_.begin(), weights_.end());
  GradientTape tape;
  tape.start();
  Tensor value = loss();
  tape.stop();
  apply(tape.gradient({value}, sources));
  return value;
}

std::vector<Variable> Optimizer::variables() const {
  std::vector<Variable> all = {rate_, steps_};
  for (const Slots& slots : slots_) all.insert(all.end(), slots.begin(), slots.end());
  return all;
}

Optimizer sgd(std::vector<Variable> weights, double rate, double momentum) {
  check_fraction("sgd", "the momentum", momentum);
  const auto rule = [=](const Variable& weight, const Slots& slots, const Tensor& gradient,
                        const Tensor& now, const Tensor& /*step*/) {
    if (slots.empty()) return weight.assign_sub(gradient * now);
    slots[0].assign(slots[0] * momentum - gradient * now);
    weight.assign_add(slots[0]);
  };
  return {std::move(weights), rate, std::vector<double>(momentum == 0 ? 0 : 1), rule};
}

Optimizer adam(std::vector<Variable> weights, double rate, double beta_1, double beta_2,
               double epsilon) {
  for (const double beta : {beta_1, beta_2}) {
    check_fraction("adam", "the beta", beta);
    if (beta == 1) fail("adam: the betas must be below 1.");
  }
  check_not_negative("adam", "epsilon", epsilon);
  const auto rule = [=](const Variable& weight, const Slots& slots, const Tensor& gradient,
                        const Tensor& now, const Tensor& step) {
    const Variable& first = slots[0];
    const Variable& second = slots[1];
    first.assign_add((gradient - first) * (1 - beta_1));
    second.assign_add((square(gradient) - second) * (1 - beta_2));
    const Tensor unbiased = now * sqrt(1 - power(beta_2, step)) / (1 - power(beta_1, step));
    weight.assign_sub(first * unbiased / (sqrt(second) + epsilon));
  };
  return {std::move(weights), rate, {0, 0}, rule};
}

Optimizer adagrad(std::vector<Variable> weights, double rate, double first_total, double epsilon) {
  check_not_negative("adagrad", "the first total", first_total);
  check_not_negative("adagrad", "epsilon", epsilon);
  const auto rule = [=](const Variable& weight, const Slots& slots, const Tensor& gradient,
                        const Tensor& now, const Tensor& /*step*/) {
    slots[0].assign_add(square(gradient));
    weight.assign_sub(now * gradient / sqrt(slots[0] + epsilon));
  };
  return {std::move(weights), rate, {first_total}, rule};
}

}  // namespace plait::nn
