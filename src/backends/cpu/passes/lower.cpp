// The CPU's pipeline of passes.
#include "backends/cpu/backend.h"
#include "backends/cpu/kernels/chain.h"
#include "backends/cpu/packed.h"
#include "backends/cpu/passes/passes.h"
#include "backends/cpu/passes/small_batch.h"
#include "compile/passes.h"

namespace plait::cpu {
namespace {

bool fits_chain(const ir::Graph& graph, const ir::Node& node) {
  if (node.primitive == ir::Primitive::Convert) return node.attributes.dtype == DType::Float32;
  return fits_formula(node.attributes.opcode, graph.type(node.inputs.back()).dtype);
}

runtime::Program run_passes(ir::Graph graph, const std::vector<bool>& untiled_weights,
                            const CompileOptions& options) {
  using namespace compile;
  if (options.tile) graph = tile(graph, untiled_weights, options.tile_rows);
  if (options.fuse_epilogues) graph = fuse_epilogues(graph);
  if (options.pack_weights) graph = hoist_invariants(fuse_convolutions(pack_weights(graph)));
  if (options.fuse_chains) graph = fuse_chains(graph, fits_chain);
  return make_program(accumulate_products(std::move(graph)), options.plan_memory, &kPack);
}

}  // namespace

runtime::Program lower(ir::Graph graph, const CompileOptions& options) {
  runtime::Program general = run_passes(graph, {}, options);
  const SmallBatch small = find_small_batch(graph);
  if (small.conditions.empty() || !options.tile || options.tile_rows > 0) return general;
  runtime::Program program = run_passes(std::move(graph), small.untiled_weights, options);
  program.conditions = small.conditions;
  program.general = std::make_shared<const runtime::Program>(std::move(general));
  return program;
}

}  // namespace plait::cpu
