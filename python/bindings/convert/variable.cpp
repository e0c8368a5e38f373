// Binds Variable.
#include <nanobind/stl/string.h>

#include "bindings.h"
#include "convert/numpy.h"
#include "convert/variable_objects.h"
#include "core/device.h"
#include "core/variable_state.h"
#include "trace/placement.h"
#include "trace/tensor_data.h"
#include "trace/trace.h"
#include "tracing/watched_places.h"

namespace plait::python {
namespace {

void construct_variable(Variable* self, Raw<Tensor> initial, Raw<bool> trainable,
                        Raw<std::string> name, Raw<DType> dtype) {
  constexpr std::string_view kOp = "Variable";
  // Outside the trace, so that converting a large concrete value gives a concrete one.
  const bool traced = nb::isinstance<Tensor>(initial.value) &&
                      !nb::cast<const Tensor&>(initial.value).is_concrete();
  const ContextScope scope(traced ? context().trace : nullptr);
  new (self) Variable(
      asarray(kOp, initial.value, Parameter<std::optional<DType>>::convert(kOp, dtype.value)),
      to_flag(kOp, trainable.value), name.value.is_none() ? "" : to_text(kOp, name.value));
  remember_object(*self);
}

void def_assignment(nb::class_<Variable>& variable, const char* name,
                    void (Variable::*assign)(const Tensor&) const) {
  variable.def(
      name,
      [name, assign](const Variable& self, Raw<Tensor> value) -> const Variable& {
        check_watched_places();
        const bool exact = self.dtype() == DType::Float64;
        (self.*assign)(exact ? asarray(name, value.value, DType::Float64)
                             : to_tensor(name, value.value));
        return self;
      },
      "value"_a, nb::rv_policy::none);
}

Tensor read_variable(const Variable& self) {
  check_watched_places();
  return self.value();
}

nb::str describe_variable(const Variable& self) {
  check_watched_places();
  return nb::str("Variable({!r}, shape={}, dtype={}, value={})")
      .format(self.name(), to_python(self.shape()), std::string(name_of(self.dtype())),
              to_numpy(self.state()->load()));
}

/// As `copy.deepcopy` does by way of the pickled state, which names no device.
nb::object copy_deeply(nb::handle self, nb::handle memo) {
  const DeviceScope there(scoped_device().value_or(nb::cast<const Variable&>(self).device()));
  nb::object copy = self.type().attr("__new__")(self.type());
  copy.attr("__setstate__")(
      nb::module_::import_("copy").attr("deepcopy")(self.attr("__getstate__")(), memo));
  return copy;
}

Tensors read_together(nb::handle given) {
  std::vector<Variable> variables;
  for (const nb::handle each : given) {
    auto variable = as_variable(each);
    if (!variable) fail_on_type("read_together", "variables", each);
    variables.push_back(*std::move(variable));
  }
  // A trace reads its variables together when it runs, and a tape must see each read.
  if (context().trace != nullptr || context().is_taping()) {
    return {variables.begin(), variables.end()};
  }
  std::vector<VariableState*> states;
  states.reserve(variables.size());
  for (const Variable& variable : variables) states.push_back(variable.state().get());
  std::vector<Array> values;
  std::vector<bool> writable;
  const Transaction reading(states, values, writable);
  Tensors tensors(values.begin(), values.end());
  std::ranges::for_each(tensors, commit);
  return tensors;
}

}  // namespace

void bind_variable(Namespace& names) {
  nb::class_<Variable> variable(names.module, "Variable", names.operand, nb::dynamic_attr(),
                                nb::is_weak_referenceable(),
                                "A tensor of fixed shape and dtype whose value can be replaced.");
  variable
      .def("__init__", construct_variable, "initial_value"_a, "trainable"_a = true,
           "name"_a = nb::none(), "dtype"_a = nb::none())
      .def_prop_ro("name", &Variable::name)
      .def_prop_rw("trainable", &Variable::trainable, &Variable::set_trainable)
      .def("value", read_variable, "The value now, which later assignments leave alone.")
      .def("_mark_as_optimizer_state",
           [](const Variable& self) { self.state()->mark_as_optimizer_state(); })
      .def("__repr__", describe_variable)
      .def("__str__", [](const Variable& self) { return nb::str(nb::cast(read_variable(self))); })
      .def("__deepcopy__", copy_deeply, "memo"_a)
      .def("__getstate__",
           [](const Variable& self) {
             return nb::make_tuple(to_numpy(read_variable(self).array()), self.trainable(),
                                   self.name());
           })
      .def("__setstate__", [](Variable* self, const nb::tuple& state) {
        new (self) Variable(to_tensor("pickle", state[0]), to_flag("pickle", state[1]),
                            to_text("pickle", state[2]));
        remember_object(*self);
      });
  def_assignment(variable, "assign", &Variable::assign);
  def_assignment(variable, "assign_add", &Variable::assign_add);
  def_assignment(variable, "assign_sub", &Variable::assign_sub);
  def(names.module, "read_together", read_together, "variables"_a,
      "Their values at one moment, even while another thread's compiled calls assign them.");
}

}  // namespace plait::python
