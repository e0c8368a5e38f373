// The parts of the extension, one for each file. `module.cpp` calls them in this order.
#pragma once

#include "def.h"
#include "plait/function.h"

namespace plait::python {

void bind_system(nb::module_& module);
void bind_dim(nb::module_& module);
void bind_tensor(Namespace& names);
void bind_dlpack(Namespace& names);
void bind_variable(Namespace& names);
void bind_measure(nb::module_& module);
void bind_function(nb::module_& module);
void bind_export(nb::module_& module);
void bind_graph_view(nb::module_& module);
void bind_control_flow(nb::module_& module);
void bind_supplied(nb::module_& module);
void bind_state(nb::module_& module);
void bind_device(nb::module_& module);
void bind_debug(nb::module_& module);
void bind_autodiff(nb::module_& module);

void bind_creation(Namespace& names);
void bind_elementwise(Namespace& names);
void bind_shape(Namespace& names);
void bind_reduction(Namespace& names);
void bind_indexing(Namespace& names);
void bind_linalg(Namespace& names);
void bind_columns(nb::module_& module);
void bind_nn(nb::module_ module);
void bind_windows(nb::module_& module);
void bind_random(nb::module_ module);
void bind_data(nb::module_ module);

/// From objects with a `shape` and a `dtype`.
std::vector<TensorSpec> to_specs(std::string_view op, nb::handle specs);
/// The tensors of a call, which borrow NumPy's arrays.
Tensors to_arguments(const nb::list& values);

/// A context manager that holds a `Scope` while it is open.
template <class Scope>
struct Opened {
  std::unique_ptr<Scope> scope;

  template <class... Arguments>
  void enter(const Arguments&... arguments) {
    if (scope) fail("this context is open already.");
    scope = std::make_unique<Scope>(arguments...);
  }

  template <class Owner>
  static void def_exit(nb::class_<Owner>& owner) {
    owner.def(
        "__exit__", [](Owner& self, const nb::args& /*error*/) { self.scope.reset(); },
        nb::sig("def __exit__(self, *error: object) -> None"));
  }
};

inline nb::object not_implemented() { return nb::borrow(Py_NotImplemented); }

/// NumPy's operators defer to an operand whose `__array_priority__` is above their own.
inline constexpr int kArrayPriority = 100;

/// Of a tensor or a variable.
Device device_of_operand(nb::handle self);

}  // namespace plait::python
