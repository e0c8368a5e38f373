// Sorts a call's arguments as `plait/_arguments.py` does, but faster, if they are made of nothing
// but the built-in types that most calls use.
#pragma once

#include "def.h"

namespace plait::python {

void bind_plain_arguments(nb::module_& module);

}  // namespace plait::python
