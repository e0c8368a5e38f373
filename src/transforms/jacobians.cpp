// Whole derivatives: one gradient for each element of a result, all computed as a batch.
#include "core/tracing_error.h"
#include "ir/rules/rules.h"
#include "ops/support.h"
#include "plait/autodiff.h"
#include "plait/control_flow.h"
#include "plait/ops/creation.h"
#include "plait/ops/shape.h"
#include "plait/transforms.h"
#include "trace/bind.h"
#include "trace/tensor_data.h"
#include "trace/trace.h"

namespace plait {
namespace {

/// The gradients of `target` for each weight that is 1 at one place among its axes from `first` on,
/// stacked along a new first axis.
Tensors gradient_for_each_element(const GradientTape& tape, const Tensor& target, int first,
                                  const std::vector<GradientTape::Source>& sources,
                                  bool vectorize) {
  if (!is_float(target.dtype())) {
    fail<TypeError>("jacobian: only floats have gradients, not {}.", type_of(target));
  }
  const Shape elements = ops::tail(target.shape(), first);
  const Dim count = product(elements);
  const Tensor basis =
      reshape(eye(count, count, 0, target.dtype()), ops::joined({count}, elements));
  std::vector<size_t> connected;
  const auto row = [&](const Tensors& weight) {
    Tensors found;
    connected.clear();
    const Tensors gradients = tape.gradient({target}, sources, weight);
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (!gradients[i].has_value()) continue;
      connected.push_back(i);
      found.push_back(gradients[i]);
    }
    return found;
  };
  const auto in_turn = [&] {
    const auto step = [&](const Tensors& /*state*/, const Tensors& weight) {
      return ScanResult{{}, row(weight)};
    };
    return scan(step, {}, {basis}).rows;
  };
  Tensors stacked;
  try {
    stacked = vectorize ? vmap(row, {basis}) : in_turn();
  } catch (const TracingError&) {
    // A rule of the user's may need its gradient's elements.
    if (!vectorize || context().trace != nullptr) throw;
    stacked = in_turn();
  }
  Tensors results(sources.size());
  for (size_t i = 0; i < connected.size(); ++i) results[connected[i]] = stacked[i];
  return results;
}

/// A call of a function, on a tape that watched only its arguments.
struct TapedCall {
  TapedCall(std::string_view op, const TensorFunction& function, const Tensors& arguments) {
    // Each argument gets an identity of its own, in case it is given twice or also captured.
    for (const Tensor& x : arguments) {
      if (!is_float(x.dtype())) {
        fail<TypeError>("{}: only floats have gradients, not {}.", op, type_of(x));
      }
      inputs.push_back(new_identity(x));
    }
    tape.start();
    for (const Tensor& x : inputs) tape.watch(sources.emplace_back(x));
    outputs = function(inputs);
    tape.stop();
  }

  /// Zeros of `leading` and then the input's shape, where there is no gradient.
  Tensors filled(Tensors gradients, const Shape& leading) const {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (gradients[i].has_value()) continue;
      gradients[i] = zeros(ops::joined(leading, inputs[i].shape()), inputs[i].dtype());
    }
    return gradients;
  }

  GradientTape tape{false};
  Tensors inputs;
  std::vector<GradientTape::Source> sources;
  Tensors outputs;
};

}  // namespace

Tensors GradientTape::jacobian(const Tensor& target, const std::vector<Source>& sources,
                               bool vectorize) const {
  Tensors results = gradient_for_each_element(*this, target, 0, sources, vectorize);
  for (Tensor& x : results) {
    if (x.has_value()) x = reshape(x, ops::joined(target.shape(), ops::tail(x.shape(), 1)));
  }
  return results;
}

Tensor GradientTape::batch_jacobian(const Tensor& target, const Source& source,
                                    bool vectorize) const {
  const Shape shape = std::visit([](const auto& x) { return Shape(x.shape()); }, source);
  if (target.rank() < 2 || shape.size() < 2 || !decide(target.shape()[0] == shape[0])) {
    fail("batch_jacobian: the target {} and the source {} need one batch axis, and more axes.",
         target.shape(), shape);
  }
  const Tensor x = gradient_for_each_element(*this, target, 1, {source}, vectorize)[0];
  if (!x.has_value()) return {};
  return reshape(swapaxes(x, 0, 1), ops::joined(target.shape(), ops::tail(shape, 1)));
}

std::pair<Tensors, TensorFunction> vjp(const TensorFunction& function, const Tensors& primals) {
  const auto call = std::make_shared<const TapedCall>("vjp", function, primals);
  const auto pull_back = [call](const Tensors& given) {
    if (given.size() != call->outputs.size()) {
      fail("vjp: there are {} results but {} cotangents.", call->outputs.size(), given.size());
    }
    Tensors targets;
    Tensors weights;
    for (size_t i = 0; i < given.size(); ++i) {
      const Tensor& y = call->outputs[i];
      if (!ir::decide_equal(given[i].shape(), y.shape())) {
        fail("vjp: the cotangent {} does not suit {}.", given[i].shape(), y.shape());
      }
      if (!is_float(y.dtype())) continue;
      targets.push_back(y);
      weights.push_back(given[i]);
    }
    return call->filled(call->tape.gradient(targets, call->sources, weights), {});
  };
  return {call->outputs, pull_back};
}

std::vector<Tensors> jacobian(const TensorFunction& function, const Tensors& arguments) {
  const TapedCall call("jacobian", function, arguments);
  std::vector<Tensors> blocks;
  for (const Tensor& y : call.outputs) {
    blocks.push_back(call.filled(call.tape.jacobian(y, call.sources), y.shape()));
  }
  return blocks;
}

std::vector<Tensors> hessian(const ScalarFunction& function, const Tensors& arguments) {
  return jacobian([&](const Tensors& x) { return grad(function, x); }, arguments);
}

}  // namespace plait
