#include "backends/cpu/passes/small_batch.h"

#include <algorithm>

#include "compile/tile_axes.h"

namespace plait::cpu {

SmallBatch find_small_batch(const ir::Graph& graph) {
  SmallBatch small{std::vector<bool>(graph.nodes.size())};
  bool has_gradient = false;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const ir::Node& node = graph.nodes[i];
    if (node.primitive != ir::Primitive::Matmul) continue;
    const ir::Type& a = graph.type(node.inputs[0]);
    const ir::Type& b = graph.type(node.inputs[1]);
    const ir::Type& result = graph.type(node.outputs[0]);
    const bool is_gradient = result.bytes().is_constant();
    const auto weight = (is_gradient ? result : b).bytes().constant();
    const ir::Type& other = is_gradient ? b : result;
    if (a.bytes().is_constant() || !weight || *weight < compile::kLeastGradientBytes ||
        *weight > compile::kMostWholeBytes ||
        compile::bytes_seen(a) + compile::bytes_seen(other) > *weight) {
      continue;
    }
    small.untiled_weights[i] = true;
    small.conditions.push_back(a.bytes() + other.bytes() <= 2 * *weight);
    has_gradient = has_gradient || is_gradient;
  }
  // Without gradients the weights are packed once for many calls, and cost nothing.
  return has_gradient ? small : SmallBatch{};
}

}  // namespace plait::cpu
