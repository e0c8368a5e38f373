// Lets a checkpoint restore a variable that is made later, just before its first use.
//
// Python has no notice of an append to a list, and asking Python at each use would slow every eager
// op. So the places where a variable is awaited are compared here, and Python runs only on a
// change.
#pragma once

#include "def.h"

namespace plait::python {

/// Call it before a variable is read or assigned.
void check_watched_places();

void bind_watched_places(nb::module_& module);

}  // namespace plait::python
