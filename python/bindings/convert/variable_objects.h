// Finds the Python object of a variable that the engine hands back, so that `is` holds.
#pragma once

#include <nanobind/nanobind.h>

#include "plait/variable.h"

namespace plait::python {

/// For a variable that Python has just constructed.
void remember_object(const Variable& variable);
/// The remembered object if it still lives, and else a new one.
nanobind::object object_of(const Variable& variable);

}  // namespace plait::python
