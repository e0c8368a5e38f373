// Binds the products of tensors. `matmul` is with the operators.
#include "bindings.h"

namespace plait::python {

void bind_linalg(Namespace& /*names*/) {}

}  // namespace plait::python
