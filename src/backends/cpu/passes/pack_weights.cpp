#include <algorithm>
#include <map>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/packed.h"
#include "backends/cpu/passes/passes.h"
#include "compile/rewriter.h"

namespace plait::cpu {
namespace {

using namespace compile;
using ir::Primitive;
using ir::Value;

/// Gives the loop a packed copy of each whole matrix that its body multiplies by.
void pack_for_loop(const ir::Node& loop, Rewriter& outer) {
  const ir::Graph& old = *loop.attributes.graphs[0];
  ir::Tiling tiling = *loop.attributes.tiling;
  std::vector<Value> operands = outer[loop.inputs];
  Rewriter body(old);
  std::map<Value, Value> packed;

  const auto pack = [&](const ir::Node& product) -> std::optional<Value> {
    const Value matrix = product.inputs[1];
    const auto position =
        std::find(old.inputs.begin(), old.inputs.end(), matrix) - old.inputs.begin() - 1;
    const ir::Type& type = old.type(matrix);
    if (old.producer(matrix) != nullptr || type.rank() != 2 || !is_float(type.dtype) ||
        tiling.input_axes[position] != ir::kNoAxis) {
      return std::nullopt;
    }
    const auto [entry, is_new] = packed.try_emplace(matrix);
    if (is_new) {
      const int64_t width = panel_width(type.dtype);
      const Shape panels = {ceil_div(type.shape[1], width), type.shape[0], width};
      operands.push_back(outer.graph().add(
          Primitive::Native, {operands[position]},
          {.shape = panels, .native = &kPack, .origin = product.attributes.origin}));
      tiling.input_axes.push_back(ir::kNoAxis);
      entry->second = body.graph().add_input({type.dtype, panels});
    }
    return entry->second;
  };

  for (const ir::Node& node : old.nodes) {
    const auto panels = node.primitive == Primitive::Matmul ? pack(node) : std::nullopt;
    if (!panels) {
      body.copy(node);
      continue;
    }
    ir::Node product = node;
    product.primitive = Primitive::Native;
    product.attributes.native = &kPackedMatmul;
    product.attributes.shape = old.type(node.outputs[0]).shape;
    std::vector<Value> inputs = body[node.inputs];
    inputs[1] = *panels;
    body.copy(product, std::move(inputs), product.attributes);
  }
  outer.copy(loop, std::move(operands),
             {.graphs = {std::make_shared<const ir::Graph>(std::move(body).finish())},
              .tiling = std::make_shared<const ir::Tiling>(std::move(tiling))});
}

}  // namespace

ir::Graph pack_weights(const ir::Graph& graph) {
  Rewriter rewriter(graph);
  for (const ir::Node& node : graph.nodes) {
    if (node.primitive == Primitive::Tiled) {
      pack_for_loop(node, rewriter);
    } else {
      rewriter.copy(node, rewriter[node.inputs], with_nested(node.attributes, pack_weights));
    }
  }
  return std::move(rewriter).finish();
}

}  // namespace plait::cpu
