#include "compile/may_throw.h"

#include <algorithm>

namespace plait::compile {
namespace {

using enum ir::Primitive;

/// Whether a `LastEqual` has passed the indices of this gather or scatter, or made them.
bool has_safe_indices(const ir::Graph& graph, const ir::Node& node,
                      const std::vector<const ir::Node*>& checks) {
  const Dim& length = indexed_length(graph, node);
  return std::any_of(checks.begin(), checks.end(), [&](const ir::Node* check) {
    return (check->inputs[0] == node.inputs[1] && identical(check->attributes.starts[0], length)) ||
           (check->outputs[0] == node.inputs[1] &&
            identical(graph.type(node.inputs[1]).shape[0], length));
  });
}

bool node_may_throw(const ir::Graph& graph, const ir::Node& node,
                    const std::vector<const ir::Node*>& checks) {
  if (takes_indices(node)) return !has_safe_indices(graph, node, checks);
  const ir::Type none;
  const ir::Type& out = node.outputs.empty() ? none : graph.type(node.outputs[0]);
  if (rules_of(node.primitive).may_throw(out, node.attributes)) return true;
  const auto& graphs = node.attributes.graphs;
  return std::any_of(graphs.begin(), graphs.end(), [](const auto& nested) {
    const std::vector<bool> throws = find_throwing_nodes(*nested);
    return std::find(throws.begin(), throws.end(), true) != throws.end();
  });
}

}  // namespace

std::vector<bool> find_throwing_nodes(const ir::Graph& graph) {
  std::vector<bool> throws;
  std::vector<const ir::Node*> checks;
  for (const ir::Node& node : graph.nodes) {
    throws.push_back(node_may_throw(graph, node, checks));
    if (node.primitive == LastEqual) checks.push_back(&node);
  }
  return throws;
}

bool takes_indices(const ir::Node& node) {
  return node.primitive == ir::Primitive::Gather || node.primitive == ir::Primitive::Scatter;
}

const Dim& indexed_length(const ir::Graph& graph, const ir::Node& node) {
  return graph.type(node.inputs[0]).shape[node.attributes.axes[0]];
}

bool check_same_indices(const ir::Graph& graph, const ir::Node& a, const ir::Node& b) {
  return takes_indices(a) && takes_indices(b) && a.inputs[1] == b.inputs[1] &&
         identical(indexed_length(graph, a), indexed_length(graph, b));
}

}  // namespace plait::compile
