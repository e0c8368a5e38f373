#include "plait/autodiff.h"

#include <algorithm>

#include "ir/callee.h"
#include "ir/rules/rules.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/shape.h"
#include "trace/bind.h"
#include "trace/origin.h"
#include "trace/placement.h"
#include "trace/tensor_data.h"
#include "trace/trace.h"
#include "transforms/gradients.h"

namespace plait {
namespace {

using Identity = const detail::TensorData*;

Tensor add_gradients(const Tensor& total, const Tensor& more) {
  if (!more.has_value()) return total;
  return total.has_value() ? total + more : more;
}

/// One walk back along a tape.
class Backward {
 public:
  /// Only what lies between `sources` and the targets is differentiated.
  Backward(const Tape& tape, const std::vector<Tensors>& sources)
      : entries_(tape.entries()), length_(entries_.size()) {
    for (const Tensors& group : sources) {
      for (const Tensor& source : group) sources_.insert(&source.data());
    }
    reached_ = sources_;
    for (const TapeEntry& entry : entries_) {
      const auto is_reached = [&](const Tensor& x) { return reached_.contains(&x.data()); };
      if (std::none_of(entry.inputs.begin(), entry.inputs.end(), is_reached)) continue;
      for (const Tensor& output : entry.outputs) {
        if (is_float(output.dtype())) reached_.insert(&output.data());
      }
    }
  }

  void add(const Tensor& x, const Tensor& gradient) {
    Tensor& total = gradients_[&x.data()];
    total = add_gradients(total, gradient);
  }

  Tensor gradient_of(const Tensor& x) const {
    const auto found = gradients_.find(&x.data());
    return found == gradients_.end() ? Tensor() : found->second;
  }

  void run() {
    for (size_t i = length_; i-- > 0;) step(entries_[i]);
  }

 private:
  void step(const TapeEntry& entry) {
    Tensors gradients;
    for (const Tensor& output : entry.outputs) {
      gradients.push_back(gradient_of(output));
      if (!sources_.contains(&output.data())) gradients_.erase(&output.data());
    }
    if (std::none_of(gradients.begin(), gradients.end(), std::mem_fn(&Tensor::has_value))) return;
    const GradientOrigin origin(entry.attributes.origin);
    std::vector<bool> wanted;
    for (const Tensor& x : entry.inputs) wanted.push_back(reached_.contains(&x.data()));
    const ir::Callee* callee = entry.attributes.callee.get();
    const bool has_own_rule = callee != nullptr && callee->gradient;
    if (has_own_rule || !entry.attributes.graphs.empty()) {
      const Tensors results = has_own_rule ? callee->gradient(entry, wanted, gradients)
                                           : ops::nested_gradients(entry, wanted, gradients);
      for (size_t i = 0; i < results.size(); ++i) {
        if (wanted[i]) add(entry.inputs[i], results[i]);
      }
      return;
    }
    for (int i = 0; i < std::ssize(wanted); ++i) {
      if (wanted[i]) add(entry.inputs[i], ops::input_gradient(entry, i, gradients[0]));
    }
  }

  const std::deque<TapeEntry>& entries_;
  size_t length_;
  std::unordered_set<Identity> sources_;
  std::unordered_set<Identity> reached_;
  std::unordered_map<Identity, Tensor> gradients_;
};

void check_float(std::string_view op, const ir::Type& type) {
  if (!is_float(type.dtype)) fail<TypeError>("{}: only floats have gradients, not {}.", op, type);
}

}  // namespace

GradientTape::GradientTape(bool watch_variables) : tape_(std::make_shared<Tape>(watch_variables)) {}
GradientTape::~GradientTape() { stop(); }

void GradientTape::start() {
  if (tape_->open) fail("GradientTape: this tape is recording already.");
  auto& tapes = context().tapes;
  std::erase_if(tapes, [](const auto& tape) { return !tape->open; });
  tape_->open = true;
  tapes.push_back(tape_);
}

void GradientTape::stop() {
  tape_->open = false;
  std::erase(context().tapes, tape_);
}

void GradientTape::reset() { tape_->clear(); }

void GradientTape::watch(const Source& source) {
  std::visit(
      [&](const auto& value) {
        check_float("watch", {value.dtype(), value.shape()});
        tape_->watch(value);
      },
      source);
}

std::vector<Variable> GradientTape::watched_variables() const { return tape_->variables_read(); }

Tensors GradientTape::gradient(const Tensors& targets, const std::vector<Source>& sources,
                               const Tensors& weights) const {
  if (!weights.empty() && weights.size() != targets.size()) {
    fail("gradient: there are {} targets but {} weights for them.", targets.size(), weights.size());
  }
  std::vector<Tensors> groups;
  for (const Source& source : sources) {
    if (const auto* x = std::get_if<Tensor>(&source)) {
      groups.push_back(tape_->follows(*x) ? Tensors{*x} : Tensors());
    } else {
      groups.push_back(tape_->reads_of(std::get<Variable>(source)));
    }
  }
  Backward backward(*tape_, groups);
  for (size_t i = 0; i < targets.size(); ++i) {
    const Tensor& target = targets[i];
    check_float("gradient", type_of(target));
    backward.add(
        target,
        broadcast_to(beside(target, astype(weights.empty() ? 1 : weights[i], target.dtype())),
                     target.shape()));
  }
  backward.run();
  Tensors results(groups.size());
  for (size_t i = 0; i < groups.size(); ++i) {
    for (const Tensor& read : groups[i]) {
      results[i] = add_gradients(results[i], backward.gradient_of(read));
    }
  }
  return results;
}

std::pair<Tensor, Tensors> value_and_grad(const ScalarFunction& function,
                                          const Tensors& arguments) {
  // Each argument gets an identity of its own, in case it is given twice or also captured.
  Tensors inputs;
  for (const Tensor& x : arguments) {
    check_float("grad", type_of(x));
    inputs.push_back(new_identity(x));
  }
  GradientTape tape(false);
  tape.start();
  for (const Tensor& x : inputs) tape.watch(x);
  const Tensor value = function(inputs);
  tape.stop();
  if (value.rank() != 0) fail("grad: the function must give a scalar, not {}.", type_of(value));
  Tensors gradients = tape.gradient({value}, {inputs.begin(), inputs.end()});
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!gradients[i].has_value()) gradients[i] = zeros_like(inputs[i]);
  }
  return {value, std::move(gradients)};
}

Tensors grad(const ScalarFunction& function, const Tensors& arguments) {
  return value_and_grad(function, arguments).second;
}

Tensor stop_gradient(const Tensor& x) { return bind(ir::Primitive::StopGradient, {x}); }

}  // namespace plait
