// Turns plait's exceptions into Python's.
#pragma once

#include "def.h"

namespace plait::python {

void bind_errors(nb::module_& module);

/// Paths, and the names in a file, need not be UTF-8.
nb::str lenient_text(std::string_view text);

}  // namespace plait::python
