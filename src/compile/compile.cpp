#include "compile/compile.h"

#include "compile/passes.h"
#include "core/fail.h"

namespace plait::compile {

runtime::Program compile(ir::Graph graph, Device device, const CompileOptions& options) {
  if (options.tile_rows < 0) fail("tile_rows cannot be {}.", options.tile_rows);
  runtime::Backend& backend = runtime::backend_of(device);
  graph = inline_composites(std::move(graph), &backend);
  if (options.simplify) graph = share_repeated_operands(split_loop_state(simplify(graph)));
  if (options.restrict_updates) graph = restrict_updates_to_used_rows(graph);
  return backend.lower(std::move(graph), options);
}

runtime::Program make_program(ir::Graph graph, bool plans_memory,
                              const std::function<ir::Graph(const ir::Graph&)>& reorder) {
  if (plans_memory) graph = finish_checks_first(graph);
  graph = insert_copies(graph, plans_memory);
  if (reorder) graph = reorder(graph);
  ir::verify(graph);
  return plan_memory(std::move(graph), plans_memory);
}

}  // namespace plait::compile
