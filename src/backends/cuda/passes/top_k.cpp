#include "backends/cuda/passes/top_k.h"

#include <algorithm>
#include <limits>

#include "backends/cuda/device/arguments.h"
#include "compile/rewriter.h"
#include "ir/rules/product.h"

namespace plait::cuda {
namespace {

using ir::Primitive;
using ir::Value;

ir::Types infer_top_of_matmul(ir::InputTypes in, const ir::Attributes& with) {
  const Shape shape = {in[0].shape[0], with.starts[0]};
  return {{with.dtype, shape}, {in[0].dtype, shape}};
}

double top_of_matmul_flops(ir::Layouts in, const Layout& out, const ir::Attributes& with) {
  return ir::product_flops(in, {in[0].dtype, {out.sizes[0], in[1].sizes[1]}}, with);
}

/// A lane of a warp holds each of the largest.
bool can_select_in(const ir::Graph& graph, const ir::Node& selection) {
  const ir::Node* matmul = compile::made_by(graph, selection.inputs[0], Primitive::Matmul);
  if (matmul == nullptr || matmul->attributes.device || selection.attributes.device) return false;
  const ir::Type& scores = graph.type(selection.inputs[0]);
  const Dim& kept = selection.attributes.starts[0];
  const Epilogue& epilogue = matmul->attributes.epilogue;
  return scores.dtype == DType::Float32 && scores.rank() == 2 && !matmul->attributes.is_exact &&
         epilogue == Epilogue{.bias = epilogue.bias} && proven(kept > 0) &&
         proven(kept <= kWarpSize) &&
         proven(scores.shape[1] <= std::numeric_limits<int32_t>::max());
}

}  // namespace

const ir::NativeOp kTopOfMatmul = {"TopOfMatmul", infer_top_of_matmul, top_of_matmul_flops, nullptr,
                                   false};

ir::Graph select_in_products(const ir::Graph& graph) {
  const std::vector<int> uses = graph.count_uses();
  compile::Rewriter rewriter(graph);
  for (const ir::Node& node : graph.nodes) {
    if (rewriter.has(node.outputs[0])) continue;
    rewriter.copy(node, select_in_products);
    if (node.primitive != Primitive::ArgLargest || !can_select_in(graph, node)) continue;
    const Value scores = node.inputs[0];
    const Value columns = node.outputs[0];
    // The readers that the new node can stand for.
    std::vector<Value> picked;
    std::vector<Value> narrowed;
    for (const ir::Node& reader : graph.nodes) {
      if (reader.primitive == Primitive::Gather && reader.inputs == std::vector{scores, columns} &&
          reader.attributes.axes[0] == 1) {
        picked.push_back(reader.outputs[0]);
      } else if (reader.primitive == Primitive::Convert && reader.inputs[0] == columns &&
                 reader.attributes.dtype == DType::Int32) {
        narrowed.push_back(reader.outputs[0]);
      }
    }
    if (uses[scores] > 1 + std::ssize(picked)) continue;
    const bool narrows = uses[columns] == std::ssize(picked) + std::ssize(narrowed);
    const ir::Node& matmul = *graph.producer(scores);
    const ir::Node& both =
        rewriter.graph().add_node(Primitive::Native, rewriter[matmul.inputs],
                                  {.dtype = narrows ? DType::Int32 : DType::Int64,
                                   .epilogue = matmul.attributes.epilogue,
                                   .starts = node.attributes.starts,
                                   .native = &kTopOfMatmul,
                                   .origin = matmul.attributes.origin});
    for (const Value value : narrows ? narrowed : std::vector{columns})
      rewriter.map(value, both.outputs[0]);
    for (const Value value : picked) rewriter.map(value, both.outputs[1]);
  }
  return compile::without_dead_nodes(std::move(rewriter).finish());
}

}  // namespace plait::cuda
