// Binds differentiation on flat lists. `plait/_transforms/` adds the nests.
#include "plait/autodiff.h"

#include <nanobind/stl/optional.h>

#include "bindings.h"
#include "convert/variable_objects.h"
#include "core/tracing_error.h"
#include "freed_with_gil.h"
#include "plait/transforms.h"
#include "trace/bind.h"
#include "trace/tensor_data.h"
#include "trace/trace.h"

namespace plait::python {
namespace {

/// An array or a number is no source, because each use of it makes a new tensor.
GradientTape::Source to_source(std::string_view op, nb::handle value) {
  if (nb::isinstance<Tensor>(value)) return nb::cast<Tensor>(value);
  if (auto variable = as_variable(value)) return *std::move(variable);
  fail_on_type(op, "a Tensor or a Variable", value);
}

std::vector<GradientTape::Source> to_sources(std::string_view op, nb::handle values) {
  std::vector<GradientTape::Source> sources;
  for (const nb::handle value : values) sources.push_back(to_source(op, value));
  return sources;
}

using Gradients = std::vector<std::optional<Tensor>>;

Gradients or_none(const Tensors& gradients) {
  Gradients results;
  for (const Tensor& x : gradients) {
    results.push_back(x.has_value() ? std::optional(x) : std::nullopt);
  }
  return results;
}

Gradients gradient(const GradientTape& tape, Raw<Tensors> targets, Raw<nb::handle> sources,
                   Raw<Tensors> weights) {
  constexpr std::string_view kOp = "gradient";
  const auto converted = to_sources(kOp, sources.value);
  return or_none(
      tape.gradient(to_tensors(kOp, targets.value), converted, to_tensors(kOp, weights.value)));
}

Gradients tape_jacobian(const GradientTape& tape, Raw<Tensor> target, Raw<nb::handle> sources,
                        bool vectorize) {
  constexpr std::string_view kOp = "jacobian";
  return or_none(
      tape.jacobian(to_tensor(kOp, target.value), to_sources(kOp, sources.value), vectorize));
}

std::optional<Tensor> batch_jacobian(const GradientTape& tape, Raw<Tensor> target,
                                     Raw<nb::handle> source, bool vectorize) {
  constexpr std::string_view kOp = "batch_jacobian";
  return or_none({tape.batch_jacobian(to_tensor(kOp, target.value), to_source(kOp, source.value),
                                      vectorize)})[0];
}

nb::list watched_variables(const GradientTape& tape) {
  nb::list variables;
  for (const Variable& variable : tape.watched_variables()) variables.append(object_of(variable));
  return variables;
}

TensorFunction on_tensors(std::string_view op, nb::handle function) {
  return [op, function](const Tensors& x) { return to_tensors(op, function(x)); };
}

std::pair<Tensors, nb::object> pull_back_through(nb::handle function, const Tensors& primals) {
  auto [outputs, pull_back] = vjp(on_tensors("vjp", function), primals);
  return {std::move(outputs), nb::cpp_function([rule = std::move(pull_back)](Raw<Tensors> given) {
            return rule(to_tensors("vjp", given.value));
          })};
}

std::vector<Tensors> whole_jacobian(nb::handle function, const Tensors& arguments) {
  return jacobian(on_tensors("jacobian", function), arguments);
}

Tensors map_examples(nb::handle function, const Tensors& arguments) {
  return vmap(on_tensors("vmap", function), arguments);
}

std::pair<Tensor, Tensors> differentiate(nb::handle function, const Tensors& arguments) {
  return value_and_grad([&](const Tensors& inputs) { return to_tensor("grad", function(inputs)); },
                        arguments);
}

/// An eager Jacobian traces the rule, and does without the trace if the rule cannot have one.
nb::object call_rule(nb::handle rule, const Tensors& upstream) {
  try {
    return rule(upstream);
  } catch (const nb::python_error& error) {
    const Trace* trace = context().trace;
    const nb::object kind = nb::module_::import_("plait._core").attr("TracingError");
    if (trace == nullptr || !trace->root().is_branch() || !error.matches(kind)) throw;
    throw TracingError(to_text("custom_gradient", nb::str(error.value())));
  }
}

Tensors with_python_gradient(const Tensors& values, const Tensors& inputs, nb::handle rule) {
  const auto held = freed_with_gil(nb::borrow(rule));
  return with_gradient(values, inputs, [held](const Tensors& upstream) {
    Tensors gradients;
    const nb::object given = call_rule(*held, upstream);
    for (const nb::handle x : given) {
      gradients.push_back(x.is_none() ? Tensor() : to_tensor("custom_gradient", x));
    }
    return gradients;
  });
}

/// An op with nothing to do gives its operand, whose gradient includes its other uses.
nb::object distinct_from(nb::handle result, nb::handle operands) {
  if (!context().is_taping()) return nb::borrow(result);
  const auto& y = nb::cast<const Tensor&>(result);
  for (const nb::handle x : operands) {
    if (nb::isinstance<Tensor>(x) && &nb::cast<const Tensor&>(x).data() == &y.data()) {
      return nb::cast(bind(ir::Primitive::Broadcast, {y}, {.shape = y.shape()}));
    }
  }
  return nb::borrow(result);
}

Tensors recomputed(nb::handle body) {
  return remat([&] { return to_tensors("remat", body()); });
}

std::pair<Tensors, Tensors> push_forward(nb::handle function, const Tensors& primals,
                                         const Tensors& tangents) {
  return jvp(on_tensors("jvp", function), primals, tangents);
}

Tensors scan_associatively(nb::handle combine, const Tensors& elements, bool reverse, int axis) {
  return associative_scan(
      [&](const Tensors& a, const Tensors& b) {
        return to_tensors("associative_scan", combine(a, b));
      },
      elements, reverse, axis);
}

}  // namespace

void bind_autodiff(nb::module_& module) {
  nb::class_<GradientTape>(module, "Tape")
      .def(nb::init<bool>(), "watch_variables"_a)
      .def("start", &GradientTape::start)
      .def("stop", &GradientTape::stop)
      .def("watch", [](GradientTape& tape,
                       Raw<nb::handle> source) { tape.watch(to_source("watch", source.value)); })
      .def("gradient", gradient, "targets"_a, "sources"_a, "weights"_a)
      .def("reset", &GradientTape::reset)
      .def("watched_variables", watched_variables)
      .def("jacobian", tape_jacobian, "target"_a, "sources"_a, "vectorize"_a)
      .def("batch_jacobian", batch_jacobian, "target"_a, "source"_a, "vectorize"_a);
  module.def("value_and_grad", converting("grad", differentiate), "function"_a, "arguments"_a);
  def(module, "with_gradient", with_python_gradient, "values"_a, "inputs"_a, "rule"_a);
  module.def("distinct_from", distinct_from, "result"_a, "operands"_a,
             "The tensor `result`, as one that a tape can tell from each of `operands`.");
  def(module, "remat", recomputed, "body"_a);
  def(module, "jvp", push_forward, "function"_a, "primals"_a, "tangents"_a);
  def(module, "vjp", pull_back_through, "function"_a, "primals"_a);
  def(module, "jacobian", whole_jacobian, "function"_a, "arguments"_a);
  def(module, "vmap", map_examples, "function"_a, "arguments"_a);
  def(module, "associative_scan", scan_associatively, "combine"_a, "elements"_a, "reverse"_a,
      "axis"_a);
  def(module, "stop_gradient", stop_gradient, "x"_a, "`x`, as a constant to differentiation.");
}

}  // namespace plait::python
