// The parts of the extension, one for each file. `module.cpp` calls them in this order.
#pragma once

#include "def.h"

namespace plait::python {

void bind_system(nb::module_& module);
void bind_dim(nb::module_& module);
void bind_tensor(Namespace& names);
void bind_dlpack(Namespace& names);
void bind_variable(Namespace& names);
void bind_function(nb::module_& module);
void bind_autodiff(nb::module_& module);

void bind_creation(Namespace& names);
void bind_elementwise(Namespace& names);
void bind_shape(Namespace& names);
void bind_reduction(Namespace& names);
void bind_indexing(Namespace& names);
void bind_linalg(Namespace& names);
void bind_nn(nb::module_ module);
void bind_random(nb::module_ module);

inline nb::object not_implemented() { return nb::borrow(Py_NotImplemented); }

/// NumPy's operators defer to an operand whose `__array_priority__` is above their own.
inline constexpr int kArrayPriority = 100;

}  // namespace plait::python
