// Binds differentiation on flat lists. `plait/_autodiff.py` adds the nests.
#include "plait/autodiff.h"

#include <nanobind/stl/optional.h>

#include "bindings.h"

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
  def(module, "stop_gradient", stop_gradient, "x"_a, "`x`, as a constant to differentiation.");
}

}  // namespace plait::python
