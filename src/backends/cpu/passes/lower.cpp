// The CPU's pipeline of passes.
#include "backends/cpu/backend.h"
#include "backends/cpu/kernels/chain.h"
#include "backends/cpu/passes/dequantisation.h"
#include "backends/cpu/passes/passes.h"
#include "backends/cpu/passes/roundings.h"
#include "backends/cpu/passes/small_batch.h"
#include "compile/frozen.h"
#include "compile/passes.h"
#include "ir/walk.h"

namespace plait::cpu {
namespace {

bool fits_chain(const ir::Graph& graph, const ir::Node& node) {
  const ir::Value last = node.inputs.back();
  if (node.primitive != ir::Primitive::Convert) {
    return fits_formula(node.attributes.opcode, graph.type(last).dtype);
  }
  // A chain holds all in float32, so it can narrow only what is rounded already.
  const DType dtype = node.attributes.dtype;
  const ir::Node* source = graph.producer(last);
  return dtype == DType::Float32 ||
         (is_half(dtype) && source != nullptr && source->is(rounding_to(dtype)));
}

// Each pass copies the graph, so those that can have nothing to do are skipped.

bool has_windows(const ir::Graph& graph) {
  return ir::any_node(graph, [](const ir::Graph& /*owner*/, const ir::Node& node) {
    return node.attributes.window != nullptr;
  });
}

/// Whether it widens any values whose dtype passes `test`.
bool widens(const ir::Graph& graph, bool (*test)(DType)) {
  return ir::any_node(graph, [&](const ir::Graph& owner, const ir::Node& node) {
    return node.primitive == ir::Primitive::Convert && test(owner.type(node.inputs[0]).dtype);
  });
}

bool has_loops(const ir::Graph& graph) {
  return std::ranges::any_of(graph.nodes, &ir::Node::is_loop);
}

bool has_frozen_matrices(const ir::Graph& graph, const compile::Frozen& frozen) {
  return std::ranges::any_of(graph.nodes, [&](const ir::Node& node) {
    if (node.is_loop()) {
      return has_frozen_matrices(*node.attributes.graphs[0], compile::Frozen(node, frozen));
    }
    return node.primitive == ir::Primitive::Matmul && frozen(node.inputs[1]);
  });
}

/// What is done to a frozen weight here ends in a derived node, and is not done again on each call.
ir::Graph prepare_weights(ir::Graph graph, bool is_narrow, const CompileOptions& options) {
  if (is_narrow) graph = narrow_products(graph, options.cache_derived);
  const bool packs = options.cache_derived && has_frozen_matrices(graph, compile::Frozen(graph));
  if (packs) graph = pack_frozen_weights(graph);
  // Products in a loop and outside it then share one packed copy of their weight.
  if (is_narrow || (packs && has_loops(graph))) {
    graph = compile::simplify(compile::hoist_invariants(graph));
  }
  if (!packs) return graph;
  graph = fuse_frozen_convolutions(std::move(graph));
  return options.winograd ? choose_winograd(std::move(graph)) : std::move(graph);
}

runtime::Program run_passes(ir::Graph graph, const std::vector<bool>& untiled_weights,
                            const CompileOptions& options) {
  using namespace compile;
  if (options.tile) graph = tile(graph, untiled_weights, options.tile_rows);
  if (options.fuse_epilogues) graph = fuse_epilogues(graph, Epilogues::Extended);
  if (options.pack_weights) graph = hoist_invariants(fuse_convolutions(pack_weights(graph)));
  if (options.cache_derived) graph = outline_derived(std::move(graph));
  if (options.fuse_chains) graph = flush_optimizer_subnormals(fuse_chains(graph, fits_chain));
  if (options.fuse_chains && options.fuse_epilogues) graph = fuse_activations(graph);
  if (options.fuse_bands && has_windows(graph))
    graph = fuse_bands(std::move(graph), options.tile_rows);
  return make_program(accumulate_products(std::move(graph)), options.plan_memory);
}

}  // namespace

runtime::Program lower(ir::Graph graph, const CompileOptions& options) {
  const bool has_halves = widens(graph, is_half);
  const bool has_bytes = widens(graph, is_byte);
  if (options.simplify && has_halves) graph = compile::simplify(widen_halves(graph));
  if (options.simplify && has_windows(graph)) graph = compile::join_padding(std::move(graph));
  if (options.pack_weights) {
    graph = compile::hoist_sequence_products(std::move(graph));
    graph = prepare_weights(std::move(graph), has_halves || has_bytes, options);
  }
  const SmallBatch small = find_small_batch(graph);
  if (small.conditions.empty() || !options.tile || options.tile_rows > 0) {
    return run_passes(std::move(graph), {}, options);
  }
  runtime::Program general = run_passes(graph, {}, options);
  runtime::Program program = run_passes(std::move(graph), small.untiled_weights, options);
  program.conditions = small.conditions;
  program.general = std::make_shared<const runtime::Program>(std::move(general));
  return program;
}

}  // namespace plait::cpu
