#include "ir/graph.h"

#include <algorithm>

namespace plait::ir {
namespace {

std::vector<const Type*> type_addresses(const Graph& graph, const std::vector<Value>& values) {
  std::vector<const Type*> types;
  types.reserve(values.size());
  for (const Value value : values) types.push_back(&graph.type(value));
  return types;
}

}  // namespace

std::vector<Type> Graph::types(const std::vector<Value>& of) const {
  std::vector<Type> all;
  all.reserve(of.size());
  for (const Value value : of) all.push_back(type(value));
  return all;
}

Value Graph::add_input(Type type, bool on_host) {
  values.push_back({std::move(type), -1, on_host});
  return inputs.emplace_back(static_cast<Value>(values.size() - 1));
}

const Node& Graph::add_node(Primitive primitive, std::vector<Value> operands,
                            Attributes attributes) {
  std::vector<Type> types = infer(primitive, operands, attributes);
  return add_node(primitive, std::move(operands), std::move(attributes), std::move(types));
}

const Node& Graph::add_node(Primitive primitive, std::vector<Value> operands, Attributes attributes,
                            std::vector<Type> types) {
  Node node{primitive, std::move(operands), {}, std::move(attributes)};
  for (Type& type : types) {
    node.outputs.push_back(static_cast<Value>(values.size()));
    values.push_back({std::move(type), static_cast<int>(nodes.size())});
  }
  return nodes.emplace_back(std::move(node));
}

Value Graph::add_constant(Array array) {
  return add(Primitive::Constant, {},
             {.constant = std::make_shared<const Array>(std::move(array))});
}

std::vector<Type> Graph::infer(Primitive primitive, const std::vector<Value>& operands,
                               const Attributes& attributes) const {
  return rules_of(primitive).infer(InputTypes(type_addresses(*this, operands)), attributes);
}

std::vector<AxisLink> Graph::links(const Node& node) const {
  if (node.outputs.size() != 1) return {};
  return rules_of(node.primitive)
      .link(InputTypes(type_addresses(*this, node.inputs)), type(node.outputs[0]), node.attributes);
}

std::vector<int> Graph::count_uses() const {
  std::vector<int> uses(values.size());
  for (const Node& node : nodes) {
    for (const Value input : node.inputs) ++uses[input];
  }
  for (const Value output : outputs) ++uses[output];
  return uses;
}

std::vector<bool> Graph::find_live(const std::vector<Value>& roots) const {
  std::vector<bool> live(values.size());
  for (const Value root : roots) live[root] = true;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, [&](Value value) { return live[value]; })) continue;
    for (const Value input : node->inputs) live[input] = true;
  }
  return live;
}

bool same_graph(const Graph& a, const Graph& b) {
  const auto same_type = [](const Graph::Definition& x, const Graph::Definition& y) {
    return x.type.dtype == y.type.dtype && identical(x.type.shape, y.type.shape);
  };
  const auto same_node = [](const Node& x, const Node& y) {
    return x.primitive == y.primitive && x.inputs == y.inputs && x.outputs == y.outputs &&
           x.attributes.graphs.empty() && same_attributes(x.attributes, y.attributes);
  };
  return a.inputs == b.inputs && a.outputs == b.outputs &&
         std::ranges::equal(a.values, b.values, same_type) &&
         std::ranges::equal(a.nodes, b.nodes, same_node);
}

Graph map_sizes(Graph graph, const std::function<Dim(const Dim&)>& change) {
  const auto change_all = [&](Shape& shape) {
    for (Dim& size : shape) size = change(size);
  };
  for (Graph::Definition& value : graph.values) change_all(value.type.shape);
  for (Node& node : graph.nodes) {
    change_all(node.attributes.shape);
    change_all(node.attributes.starts);
    for (auto& nested : node.attributes.graphs) {
      nested = std::make_shared<const Graph>(map_sizes(*nested, change));
    }
    if (node.attributes.tiling) {
      Tiling tiling = *node.attributes.tiling;
      tiling.extent = change(tiling.extent);
      if (tiling.blocks) tiling.blocks = change(*tiling.blocks);
      node.attributes.tiling = std::make_shared<const Tiling>(std::move(tiling));
    }
  }
  return graph;
}

}  // namespace plait::ir
