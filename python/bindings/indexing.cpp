// Binds the ops that pick elements by index.
#include "plait/ops/indexing.h"

#include "bindings.h"

namespace plait::python {

void bind_indexing(Namespace& names) {
  def(names.module, "take", take, "a"_a, "indices"_a, "axis"_a);
}

}  // namespace plait::python
