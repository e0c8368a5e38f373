#include "plait/transforms.h"

#include <algorithm>

#include "core/sizes/size_scope.h"
#include "core/tracing_error.h"
#include "ir/rules/rules.h"
#include "ops/call.h"
#include "ops/support.h"
#include "plait/autodiff.h"
#include "plait/control_flow.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/indexing.h"
#include "plait/ops/shape.h"
#include "trace/subtrace.h"
#include "trace/tensor_data.h"

namespace plait {
namespace {

Tensors each_of(Tensors tensors, const std::function<Tensor(const Tensor&)>& change) {
  for (Tensor& x : tensors) x = change(x);
  return tensors;
}

Tensors or_zeros(Tensors gradients, const Tensors& like) {
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (!gradients[i].has_value()) gradients[i] = zeros_like(like[i]);
  }
  return gradients;
}

/// Each gradient in the type of its input.
Tensors fit_gradients(Tensors gradients, const Tensors& inputs) {
  if (gradients.size() != inputs.size()) {
    fail("custom_gradient: got {} gradients for {} inputs.", gradients.size(), inputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    Tensor& g = gradients[i];
    const Tensor& x = inputs[i];
    if (!g.has_value() || !is_float(x.dtype())) {
      g = {};
      continue;
    }
    if (!ir::decide_equal(ir::broadcast_shapes("custom_gradient", g.shape(), x.shape()),
                          x.shape())) {
      fail("custom_gradient: the gradient {} does not suit the input {}.", g.shape(), x.shape());
    }
    g = broadcast_to(astype(g, x.dtype()), x.shape());
  }
  return gradients;
}

/// Eagerly a rule runs when the gradient is taken, and `rule` has read its variables already. The
/// check is for then, and throws if its graph may not do the same. It keeps no variable alive.
std::function<void()> check_of_rule(const Subtrace& rule) {
  std::vector<int64_t> serials;
  for (const Variable& read : rule.read_on_entry()) serials.push_back(read.state()->serial());
  return [serials, count = rule.root().assignment_count, has_effects = !rule.assigned().empty()] {
    if (has_effects) {
      fail<TracingError>(
          "a gradient rule in a branch or a loop prints, assigns a variable or has another "
          "effect.");
    }
    const Trace* now = context().trace;
    const auto is_stale = [&](int64_t serial) { return now->is_assigned_since(serial, count); };
    if (now != nullptr && std::ranges::any_of(serials, is_stale)) {
      fail<TracingError>(
          "a gradient rule in a branch or a loop reads a variable that is assigned before the "
          "gradient is taken. Read the variable outside the rule.");
    }
  };
}

/// A branch or a loop's body is differentiated from its graph, after its tensors have gone. So the
/// rule becomes a graph too, and what that uses becomes inputs of a node.
Tensors with_gradient_in_graph(const Tensors& values, const Tensors& inputs,
                               const TensorFunction& pull_back) {
  Subtrace rule;
  Tensors parameters;
  for (const Tensor& x : values) parameters.push_back(rule.add_parameter(type_of(x)));
  const Tensors results =
      rule.run([&] { return or_zeros(fit_gradients(pull_back(parameters), inputs), inputs); });
  for (const Tensor& result : results) rule.value_of(result);
  const auto check = check_of_rule(rule);
  const Tensors used = rule.captured();
  parameters.insert(parameters.end(), used.begin(), used.end());
  const auto gradient = [graph = rule.finish(parameters, results), count = std::ssize(used), check](
                            const TapeEntry& call, const std::vector<bool>& /*wanted*/,
                            const Tensors& given) {
    check();
    Tensors arguments = or_zeros(given, call.outputs);
    arguments.insert(arguments.end(), call.inputs.end() - count, call.inputs.end());
    Tensors gradients = replay(*graph, arguments);
    gradients.insert(gradients.begin(), given.size(), Tensor());
    return gradients;
  };
  Tensors operands = values;
  operands.insert(operands.end(), inputs.begin(), inputs.end());
  operands.insert(operands.end(), used.begin(), used.end());
  return ops::call_for_gradient(values.size(), operands, gradient);
}

/// For a known length: it combines pairs, scans those, and fills the gaps.
Tensors scan_by_pairs(const Combine& combine, const Tensors& x, int axis, int64_t length) {
  if (length < 2) return x;
  const auto every = [axis](const Tensors& of, int64_t start, int64_t count, int64_t step) {
    return each_of(of, [&](const Tensor& part) { return slice(part, axis, start, count, step); });
  };
  const int64_t pairs = length / 2;
  const int64_t gaps = (length - 1) / 2;
  const Tensors odd =
      scan_by_pairs(combine, combine(every(x, 0, pairs, 2), every(x, 1, pairs, 2)), axis, pairs);
  const Tensors even = gaps > 0 ? combine(every(odd, 0, gaps, 1), every(x, 2, gaps, 2)) : Tensors();
  const Tensor positions = arange(length);
  const Tensor order = floor_divide(positions, 2) + remainder(positions, 2) * (gaps + 1);
  Tensors results = every(x, 0, 1, 1);
  for (size_t i = 0; i < results.size(); ++i) {
    const Tensors parts =
        gaps > 0 ? Tensors{results[i], even[i], odd[i]} : Tensors{results[i], odd[i]};
    results[i] = take(concatenate(parts, axis), order, axis);
  }
  return results;
}

/// For a symbolic length: a loop in which each element takes in twice as many before it.
Tensors scan_by_doubling(const Combine& combine, Tensors state, int axis, const Dim& length) {
  const auto goes_on = [&](const Tensors& now) { return now.back() < from_size(length); };
  const auto step = [&](const Tensors& all) {
    const Tensors now(all.begin(), all.end() - 1);
    const Tensor from = arange(length) - all.back();
    Tensors next = combine(
        each_of(now, [&](const Tensor& x) { return take(x, maximum(from, 0), axis); }), now);
    for (size_t i = 0; i < now.size(); ++i) {
      const Shape along = ops::joined({length}, Shape(now[i].rank() - axis - 1, 1));
      next[i] = where(reshape(from >= 0, along), next[i], now[i]);
    }
    next.push_back(all.back() * 2);
    return next;
  };
  state.push_back(astype(1, DType::Int64));
  state = while_loop(goes_on, step, std::move(state));
  state.pop_back();
  return state;
}

}  // namespace

Tensors with_gradient(const Tensors& values, const Tensors& inputs, TensorFunction pull_back) {
  if (values.empty()) return {};
  const Context& now = context();
  if (now.trace != nullptr && now.trace->is_branch()) {
    return with_gradient_in_graph(values, inputs, pull_back);
  }
  // Only the tapes need to know, so the graph gets no node that could hinder fusing.
  const auto gradient = [rule = std::move(pull_back)](const TapeEntry& call,
                                                      const std::vector<bool>& /*wanted*/,
                                                      const Tensors& given) {
    return fit_gradients(rule(or_zeros(given, call.outputs)), call.inputs);
  };
  const ir::Attributes attributes{.callee = std::make_shared<const ir::Callee>(
                                      ir::Callee{.name = "custom_gradient", .gradient = gradient})};
  Tensors results = each_of(values, stop_gradient);
  for (const auto& tape : now.tapes) {
    if (tape->open) tape->record(ir::Primitive::Call, attributes, {}, inputs, results);
  }
  return results;
}

Tensors remat(const std::function<Tensors()>& body) {
  if (context().trace == nullptr) return body();
  // The gradient of any node that holds a graph runs it again. This one runs it once, always.
  Subtrace trace;
  const Dim unused = SizeScope::current()->add_symbol("size", 1);
  Tensors results = trace.run(body);
  if (results.empty() && trace.assigned().empty()) return {};
  return bind_with_size(1, unused, trace, std::move(results));
}

std::pair<Tensors, Tensors> jvp(const TensorFunction& function, const Tensors& primals,
                                const Tensors& tangents) {
  if (primals.size() != tangents.size()) {
    fail("jvp: there are {} primals but {} tangents.", primals.size(), tangents.size());
  }
  const Tensors inputs = each_of(primals, new_identity);
  GradientTape forward(false);
  forward.start();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!ir::decide_equal(inputs[i].shape(), tangents[i].shape())) {
      fail("jvp: the tangent {} does not suit {}.", tangents[i].shape(), inputs[i].shape());
    }
    forward.watch(inputs[i]);
  }
  const Tensors outputs = function(inputs);
  forward.stop();

  // The gradient is linear in the outputs' weights, and its gradient for them is the derivative.
  const Tensors weights =
      each_of(outputs, [](const Tensor& y) { return new_identity(zeros_like(y)); });
  GradientTape backward(false);
  backward.start();
  Tensors targets;
  Tensors target_weights;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!is_float(outputs[i].dtype())) continue;
    backward.watch(weights[i]);
    targets.push_back(outputs[i]);
    target_weights.push_back(weights[i]);
  }
  const Tensors pulled =
      or_zeros(forward.gradient(targets, {inputs.begin(), inputs.end()}, target_weights), inputs);
  backward.stop();
  return {outputs,
          or_zeros(backward.gradient(pulled, {weights.begin(), weights.end()}, tangents), outputs)};
}

Tensors associative_scan(const Combine& combine, Tensors elements, bool reverse, int axis) {
  constexpr std::string_view kOp = "associative_scan";
  if (elements.empty()) fail("{}: needs at least one tensor.", kOp);
  axis = ops::checked_axis(kOp, elements[0], axis);
  const Dim length = resolve(elements[0].shape()[axis]);
  for (const Tensor& x : elements) {
    if (!decide(x.shape()[ops::checked_axis(kOp, x, axis)] == length)) {
      fail("{}: {} and {} differ in their first dimension to scan, axis {}.", kOp,
           elements[0].shape(), x.shape(), axis);
    }
  }
  const auto checked = [&](const Tensors& earlier, const Tensors& later) {
    Tensors results = combine(earlier, later);
    if (results.size() != later.size()) {
      fail("{}: the function takes {} tensors and gives {}.", kOp, later.size(), results.size());
    }
    return results;
  };
  const auto turned = [&](const Tensor& x) { return reverse ? flip(x, axis) : x; };
  elements = each_of(std::move(elements), turned);
  const std::optional<int64_t> known = length.constant();
  return each_of(known ? scan_by_pairs(checked, elements, axis, *known)
                       : scan_by_doubling(checked, elements, axis, length),
                 turned);
}

}  // namespace plait
