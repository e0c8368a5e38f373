#include "compile/compile.h"

#include "compile/passes.h"
#include "core/fail.h"

namespace plait::compile {

runtime::Program compile(ir::Graph graph, const CompileOptions& options) {
  if (options.tile_rows < 0) fail("tile_rows cannot be {}.", options.tile_rows);

  if (options.simplify) graph = simplify(graph);
  if (options.restrict_updates) graph = restrict_updates_to_used_rows(graph);
  if (options.tile) graph = tile(graph, options.tile_rows);
  if (options.fuse_epilogues) graph = fuse_epilogues(graph);
  if (options.pack_weights) graph = hoist_invariants(pack_weights(graph));
  if (options.plan_memory) graph = finish_checks_first(graph);
  graph = insert_copies(graph, options.plan_memory);
  ir::verify(graph);
  return plan_memory(std::move(graph), options.plan_memory);
}

}  // namespace plait::compile
