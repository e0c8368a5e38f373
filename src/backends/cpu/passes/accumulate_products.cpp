#include "backends/cpu/packed.h"
#include "backends/cpu/passes/passes.h"
#include "compile/rewriter.h"

namespace plait::cpu {

ir::Graph accumulate_products(ir::Graph graph) {
  for (ir::Node& loop : graph.nodes) {
    if (loop.attributes.graphs.empty()) continue;
    if (!loop.attributes.tiling) {
      loop.attributes = compile::with_nested(std::move(loop.attributes), accumulate_products);
      continue;
    }
    ir::Graph body = *loop.attributes.graphs[0];
    const std::vector<int> uses = body.count_uses();
    for (size_t i = 0; i < body.outputs.size(); ++i) {
      if (loop.attributes.tiling->outputs[i].axis != ir::kNoAxis || uses[body.outputs[i]] != 1)
        continue;
      ir::Node& node = body.nodes[body.values[body.outputs[i]].node];
      node.attributes.epilogue.accumulate =
          node.primitive == ir::Primitive::Matmul || node.is(kConvolveFilter);
    }
    loop.attributes.graphs[0] = std::make_shared<const ir::Graph>(std::move(body));
  }
  return graph;
}

}  // namespace plait::cpu
