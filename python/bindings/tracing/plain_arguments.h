// Sorts a call's arguments as `plait/_trace/arguments.py` does, but faster, if they are made of
// nothing but the built-in types that most calls use.
#pragma once

#include "def.h"

namespace plait::python {

struct PlainArguments {
  /// It tells all but the values of the tensors and the numbers.
  nb::bytes key;
  nb::list tensors;
  nb::list numbers;
};

std::optional<PlainArguments> sort_plain(const nb::tuple& args, const nb::dict& kwargs);

void bind_plain_arguments(nb::module_& module);

}  // namespace plait::python
