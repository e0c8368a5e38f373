// The parts of the extension that bind the rarer families of ops.
#pragma once

#include "def.h"

namespace plait::python {

void bind_arithmetic(nb::module_& module);
void bind_assembly(nb::module_& module);
void bind_order(nb::module_& module);
void bind_signal(nb::module_& module);
void bind_decompositions(nb::module_ module);
void bind_image(nb::module_ module);
void bind_blocks_and_ctc(nb::module_ module);
void bind_distributed(nb::module_ module);
void bind_text(nb::module_& module);
void bind_strings(nb::module_ module);
void bind_io(nb::module_ module);

}  // namespace plait::python
