// The parts of the extension that bind NumPy's rarer functions, one for each file.
#pragma once

#include "def.h"

namespace plait::python {

void bind_arithmetic(nb::module_& module);
void bind_assembly(nb::module_& module);
void bind_order(nb::module_& module);
void bind_signal(nb::module_& module);
void bind_decompositions(nb::module_ module);

}  // namespace plait::python
