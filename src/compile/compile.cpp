#include "compile/compile.h"

#include "backends/cpu/passes/small_batch.h"
#include "compile/passes.h"
#include "core/fail.h"

namespace plait::compile {

namespace {

runtime::Program lower(ir::Graph graph, const std::vector<bool>& untiled_weights,
                       const CompileOptions& options) {
  if (options.tile) graph = tile(graph, untiled_weights, options.tile_rows);
  if (options.fuse_epilogues) graph = fuse_epilogues(graph);
  if (options.pack_weights) graph = hoist_invariants(fuse_convolutions(pack_weights(graph)));
  if (options.fuse_chains) graph = fuse_chains(graph);
  if (options.plan_memory) graph = finish_checks_first(graph);
  graph = insert_copies(graph, options.plan_memory);
  ir::verify(graph);
  return plan_memory(std::move(graph), options.plan_memory);
}

}  // namespace

runtime::Program compile(ir::Graph graph, const CompileOptions& options) {
  if (options.tile_rows < 0) fail("tile_rows cannot be {}.", options.tile_rows);
  if (options.simplify) graph = simplify(graph);
  if (options.restrict_updates) graph = restrict_updates_to_used_rows(graph);
  runtime::Program general = lower(graph, {}, options);

  const SmallBatch small = find_small_batch(graph);
  if (small.conditions.empty() || !options.tile || options.tile_rows > 0) return general;
  runtime::Program program = lower(std::move(graph), small.untiled_weights, options);
  program.conditions = small.conditions;
  program.general = std::make_shared<const runtime::Program>(std::move(general));
  return program;
}

}  // namespace plait::compile
