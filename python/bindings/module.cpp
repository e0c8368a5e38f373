// The extension `plait._core`.
#include "bindings.h"
#include "convert/numpy.h"
#include "convert/tf_dialect.h"
#include "errors.h"
#include "gil.h"
#include "ops/families.h"
#include "tracing/watched_places.h"

NB_MODULE(_core, module) {
  using namespace plait::python;
  // Python does not free everything at exit, and a model left in a global is no fault of its user.
  nb::set_leak_warnings(false);
  numpy();

  bind_errors(module);
  bind_system(module);
  bind_dim(module);
  Namespace names{module, OperandClass(module, "Operand", "What Tensor and Variable share.")};
  bind_tensor(names);
  bind_dlpack(names);
  bind_variable(names);
  bind_watched_places(module);
  bind_tf_dialect(module);
  bind_device(module);
  bind_measure(module);
  bind_function(module);
  bind_export(module);
  bind_graph_view(module);
  bind_control_flow(module);
  bind_supplied(module);
  bind_state(module);
  bind_debug(module);
  bind_autodiff(module);

  bind_creation(names);
  bind_elementwise(names);
  bind_shape(names);
  bind_reduction(names);
  bind_indexing(names);
  bind_linalg(names);
  bind_arithmetic(module);
  bind_assembly(module);
  bind_order(module);
  bind_signal(module);
  bind_decompositions(module.def_submodule("linalg", "Decompositions, solvers and norms."));
  bind_columns(module);
  bind_nn(module.def_submodule("nn", "The functions that neural networks are made of."));
  bind_blocks_and_ctc(module.def_submodule("nn"));
  bind_image(module.def_submodule("image", "Colours, filters, resizing and warps."));
  bind_text(module);
  bind_strings(module.def_submodule("strings", "Ops on tensors of strings."));
  bind_io(module.def_submodule("io", "Files, and the decoding of what they hold."));
  bind_random(module.def_submodule("random", "Counter-based random numbers."));
  bind_distributed(module.def_submodule("distributed", "Collectives on flat lists of tensors."));
  bind_data(module.def_submodule("data", "Input pipelines on flat lists of tensors."));
  watch_for_shutdown();
}
