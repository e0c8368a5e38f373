// Binds differentiation on flat lists. `plait/_transforms/` adds the nests.
#include "plait/autodiff.h"

#include <nanobind/stl/optional.h>

#include "bindings.h"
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

std::vector<std::optional<Tensor>> gradient(const GradientTape& tape, Raw<Tensors> targets,
                                            Raw<nb::handle> sources, Raw<Tensors> weights) {
  constexpr std::string_view kOp = "gradient";
  std::vector<GradientTape::Source> converted;
  for (const nb::handle source : sources.value) converted.push_back(to_source(kOp, source));
  std::vector<std::optional<Tensor>> results;
  for (const Tensor& result :
       tape.gradient(to_tensors(kOp, targets.value), converted, to_tensors(kOp, weights.value))) {
    results.push_back(result.has_value() ? std::optional(result) : std::nullopt);
  }
  return results;
}

std::pair<Tensor, Tensors> differentiate(nb::handle function, const Tensors& arguments) {
  return value_and_grad([&](const Tensors& inputs) { return to_tensor("grad", function(inputs)); },
                        arguments);
}

Tensors with_python_gradient(const Tensors& values, const Tensors& inputs, nb::handle rule) {
  const auto held = freed_with_gil(nb::borrow(rule));
  return with_gradient(values, inputs, [held](const Tensors& upstream) {
    Tensors gradients;
    const nb::object given = (*held)(upstream);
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
  return jvp([&](const Tensors& x) { return to_tensors("jvp", function(x)); }, primals, tangents);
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
      .def("gradient", gradient, "targets"_a, "sources"_a, "weights"_a);
  module.def("value_and_grad", converting("grad", differentiate), "function"_a, "arguments"_a);
  def(module, "with_gradient", with_python_gradient, "values"_a, "inputs"_a, "rule"_a);
  module.def("distinct_from", distinct_from, "result"_a, "operands"_a,
             "The tensor `result`, as one that a tape can tell from each of `operands`.");
  def(module, "remat", recomputed, "body"_a);
  def(module, "jvp", push_forward, "function"_a, "primals"_a, "tangents"_a);
  def(module, "associative_scan", scan_associatively, "combine"_a, "elements"_a, "reverse"_a,
      "axis"_a);
  def(module, "stop_gradient", stop_gradient, "x"_a, "`x`, as a constant to differentiation.");
}

}  // namespace plait::python
