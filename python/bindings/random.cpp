// Binds the random numbers.
#include "bindings.h"

namespace plait::python {

void bind_random(nb::module_ /*module*/) {}

}  // namespace plait::python
