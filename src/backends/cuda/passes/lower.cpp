// A GPU's pipeline of passes.
#include "backends/cuda/kernels/source.h"
#include "backends/cuda/passes/narrow_products.h"
#include "backends/cuda/passes/partial_products.h"
#include "backends/cuda/passes/passes.h"
#include "backends/cuda/passes/top_k.h"
#include "compile/passes.h"
#include "ir/walk.h"

namespace plait::cuda {
namespace {

/// Whether its launches are much the same on each run, with none of the user's code between them.
bool repeats_launches(const ir::Graph& graph) {
  return !ir::any_node(graph, [](const ir::Graph& /*owner*/, const ir::Node& node) {
    using enum ir::Primitive;
    return node.primitive == While || node.primitive == WithSize || node.primitive == Call ||
           node.primitive == Effect;
  });
}

}  // namespace

runtime::Program lower(ir::Graph graph, Gpu& gpu, const runtime::Backend& backend,
                       const CompileOptions& options) {
  using namespace compile;
  const Card& card = gpu.queue.card();
  if (options.tile) graph = fuse_rows(merge_leading_axes(graph), Products::Inside, card, options);
  if (options.pack_weights) graph = widen_in_products(graph);
  if (options.fuse_epilogues) graph = select_in_products(fuse_epilogues(graph, Epilogues::Basic));
  graph = hoist_invariants(graph);
  if (options.tile) graph = fuse_rows(graph, Products::Outside, card, options);
  if (options.share_launches) graph = copy_filled_tables(split_deep_products(graph));
  graph = place(graph, backend);
  if (options.fuse_chains) graph = fuse_chains(graph, fits_chain);
  runtime::Program program =
      make_program(std::move(graph), options.plan_memory, [&](const ir::Graph& final) {
        return options.share_launches ? share_launches(final) : final;
      });
  generate_kernels(gpu, program);
  program.is_captured = options.capture_graphs && repeats_launches(program.graph);
  program.waits_at_end = options.waits_at_end;
  return program;
}

}  // namespace plait::cuda
