// Asks a question of every node of a graph, and of the graphs that its nodes hold.
#pragma once

#include <algorithm>

#include "ir/callee.h"
#include "ir/graph.h"

namespace plait::ir {

/// Whether `test(owner, node)` holds for a node at any depth. `owner` is the graph that it is in.
template <class Test>
bool any_node(const Graph& graph, const Test& test) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    return test(graph, node) || std::ranges::any_of(node.attributes.graphs, [&](const auto& held) {
             return any_node(*held, test);
           });
  });
}

/// Calls `visit(node)` on the nodes at every depth.
template <class Visit>
void for_each_node(const Graph& graph, const Visit& visit) {
  any_node(graph, [&](const Graph& /*owner*/, const Node& node) {
    visit(node);
    return false;
  });
}

inline bool is_effectful_call(const Node& node) {
  return node.attributes.callee && node.attributes.callee->has_effects;
}

/// Whether running the node itself may run the host's code.
inline bool reaches_host(const Node& node) {
  return !rules_of(node.primitive).is_pure(node.attributes);
}

inline bool reaches_host(const Graph& graph) {
  return any_node(graph,
                  [](const Graph& /*owner*/, const Node& node) { return reaches_host(node); });
}

}  // namespace plait::ir
