// Binds the neural-network functions.
#include "bindings.h"
#include "plait/ops/elementwise.h"

namespace plait::python {

void bind_nn(nb::module_ module) {
  def(module, "relu", relu, "x"_a);
  def(module, "sigmoid", sigmoid, "x"_a);
}

}  // namespace plait::python
