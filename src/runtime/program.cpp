#include "runtime/program.h"

#include <algorithm>
#include <numeric>

namespace plait::runtime {

std::span<const ir::Node> launch_at(const ir::Graph& graph, int first) {
  const auto begin = graph.nodes.begin() + first;
  return {begin, std::find_if(begin + 1, graph.nodes.end(),
                              [](const ir::Node& node) { return !node.attributes.shares_launch; })};
}

std::vector<int64_t> buffers_in_use(const Program& program, const Bindings& sizes) {
  const ir::Graph& graph = program.graph;
  const auto count = static_cast<int>(graph.nodes.size());
  std::vector<int> last_use(graph.values.size());
  for (int i = count - 1; i >= 0; --i) {
    const ir::Node& node = graph.nodes[i];
    const int until = ir::is_view(node.primitive) ? last_use[node.outputs[0]] : i;
    for (const ir::Value input : node.inputs) last_use[input] = std::max(last_use[input], until);
  }
  // A result may take over the buffer of an operand, so each buffer is counted from where its last
  // value left off.
  std::vector<int64_t> changes(count + 1);
  std::vector<int> free_from(program.buffers.size());
  for (int i = 0; i < count; ++i) {
    for (const ir::Value output : graph.nodes[i].outputs) {
      const auto [kind, buffer] = program.places[output];
      if (kind != Place::Kind::Buffer) continue;
      const int first = std::max(i, free_from[buffer]);
      free_from[buffer] = std::max(first, std::max(i, last_use[output]) + 1);
      changes[first] += sizes(graph.type(output).bytes());
      changes[free_from[buffer]] -= sizes(graph.type(output).bytes());
    }
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  changes.pop_back();
  return changes;
}

}  // namespace plait::runtime
