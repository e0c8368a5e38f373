#include "backends/cuda/passes/partial_products.h"

#include "backends/cuda/kernels/launch.h"
#include "backends/cuda/passes/narrow_products.h"
#include "compile/rewriter.h"
#include "compile/tile_axes.h"
#include "ir/rules/product.h"

namespace plait::cuda {
namespace {

ir::Types infer_partial_matmul(ir::InputTypes in, const ir::Attributes& with) {
  return {{with.dtype, {with.starts[0], in[0].shape[0], in[1].shape[1]}}};
}

double partial_matmul_flops(ir::Layouts in, const Layout& out, const ir::Attributes& with) {
  return ir::product_flops(in, runtime::row_of(out), with);
}

ir::ProductSizes sizes_of_partial_matmul(ir::InputTypes in, const ir::Type& out,
                                         const ir::Attributes& /*with*/) {
  return {1, out.shape[1], in[0].shape[1], out.shape[2]};
}

/// 1 for any node that is not to be split.
Dim parts_of(const ir::Graph& graph, const ir::Node& node) {
  const ir::Type& out = graph.type(node.outputs[0]);
  if ((node.primitive != ir::Primitive::Matmul && !node.is(kWideningMatmul)) ||
      node.attributes.device || node.attributes.epilogue != Epilogue{} || out.rank() != 2) {
    return 1;
  }
  const auto tiles = [&](int axis) {
    return divide_up(out.shape[axis].constant().value_or(0), kTile);
  };
  return tiles(0) * tiles(1) == 0
             ? 1
             : splits_of(graph.type(node.inputs[0]).shape[1], tiles(0) * tiles(1));
}

}  // namespace

const ir::NativeOp kPartialMatmul = {"PartialMatmul", infer_partial_matmul, partial_matmul_flops,
                                     sizes_of_partial_matmul, false};

Dim splits_of(const Dim& depth, int64_t tiles) {
  // Less would not pay for summing the parts.
  constexpr int64_t kLeastDepth = 256;
  return max(min(floor_div(depth, kLeastDepth), kBlocksToFill / std::max<int64_t>(tiles, 1)), 1);
}

ir::Graph split_deep_products(const ir::Graph& graph) {
  compile::Rewriter rewriter(graph);
  for (const ir::Node& node : graph.nodes) {
    const Dim parts = parts_of(graph, node);
    ir::Attributes with = compile::with_nested(node.attributes, split_deep_products);
    if (compile::size_seen(parts) == 1) {
      rewriter.copy(node, rewriter[node.inputs], std::move(with));
      continue;
    }
    with.dtype = graph.type(node.outputs[0]).dtype;
    with.starts = {parts};
    with.native = &kPartialMatmul;
    const ir::Value sums = rewriter.graph().add(ir::Primitive::Native, rewriter[node.inputs], with);
    rewriter.map(
        node.outputs[0],
        rewriter.graph().add(ir::Primitive::Reduce, {sums},
                             {.combiner = Combiner::Sum, .axes = {0}, .origin = with.origin}));
  }
  return std::move(rewriter).finish();
}

}  // namespace plait::cuda
