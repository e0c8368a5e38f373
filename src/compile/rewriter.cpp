#include "compile/rewriter.h"

#include <algorithm>
#include <utility>

#include "runtime/evaluate.h"

namespace plait::compile {

Rewriter::Rewriter(const ir::Graph& old) : old_(old), mapped_(old.values.size(), ir::kNoValue) {
  // Room for the nodes that a pass adds, since moving them all costs nearly as much as a pass.
  graph_.nodes.reserve(old.nodes.size() * 3 / 2);
  graph_.values.reserve(old.values.size() * 3 / 2);
  graph_.arguments = old.arguments;
  graph_.variables = old.variables;
  graph_.updates = old.updates;
  for (const ir::Value input : old.inputs)
    map(input, graph_.add_input(old.type(input), old.on_host(input)));
}

std::vector<ir::Value> Rewriter::operator[](const std::vector<ir::Value>& old) const {
  std::vector<ir::Value> values;
  values.reserve(old.size());
  for (const ir::Value value : old) values.push_back(mapped_[value]);
  return values;
}

void Rewriter::copy(const ir::Node& node, std::vector<ir::Value> inputs,
                    ir::Attributes attributes) {
  const ir::Node& added = graph_.add_node(node.primitive, std::move(inputs), std::move(attributes),
                                          old_.types(node.outputs));
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    graph_.values[added.outputs[i]].on_host = old_.on_host(node.outputs[i]);
    map(node.outputs[i], added.outputs[i]);
  }
}

void Rewriter::copy(const ir::Node& node, const Pass& pass) {
  copy(node, (*this)[node.inputs], with_nested(node.attributes, pass));
}

ir::Graph Rewriter::finish() && {
  graph_.outputs = (*this)[old_.outputs];
  return std::move(graph_);
}

ir::Attributes with_nested(ir::Attributes attributes, const Pass& pass) {
  if (attributes.is_generated_loop()) return attributes;
  for (auto& nested : attributes.graphs) nested = std::make_shared<const ir::Graph>(pass(*nested));
  return attributes;
}

ir::Graph without_dead_nodes(ir::Graph graph) {
  const std::vector<bool> live = graph.find_live(graph.outputs);
  const auto is_live = [&](const ir::Node& node) {
    return std::ranges::any_of(node.outputs, [&](ir::Value value) { return live[value]; });
  };
  if (std::ranges::all_of(graph.nodes, is_live)) return graph;
  // In place, since most passes end here. Values are numbered as a Rewriter would number them.
  std::erase_if(graph.nodes, std::not_fn(is_live));
  std::vector<ir::Graph::Definition> old = std::exchange(graph.values, {});
  std::vector<ir::Value> renumbered(old.size(), ir::kNoValue);
  graph.values.reserve(old.size());
  const auto define = [&](ir::Value& value, int node) {
    graph.values.push_back({std::move(old[value].type), node, old[value].on_host});
    renumbered[value] = static_cast<ir::Value>(graph.values.size() - 1);
    value = renumbered[value];
  };
  for (ir::Value& input : graph.inputs) define(input, -1);
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    for (ir::Value& input : graph.nodes[i].inputs) input = renumbered[input];
    for (ir::Value& output : graph.nodes[i].outputs) define(output, i);
  }
  for (ir::Value& output : graph.outputs) output = renumbered[output];
  return graph;
}

ir::Value copy_of(ir::Graph& graph, ir::Value value) {
  const ir::Value copy =
      graph.add(ir::Primitive::Convert, {value}, {.dtype = graph.type(value).dtype});
  graph.values[copy].on_host = graph.on_host(value);
  return copy;
}

ir::Value reshaped(ir::Graph& graph, ir::Value value, const Shape& shape) {
  if (identical(graph.type(value).shape, shape)) return value;
  return graph.add(ir::Primitive::Reshape, {value}, {.shape = shape});
}

const ir::Node* made_by(const ir::Graph& graph, ir::Value value, ir::Primitive primitive) {
  const ir::Node* node = graph.producer(value);
  return node != nullptr && node->primitive == primitive ? node : nullptr;
}

ir::Value base_of(const ir::Graph& graph, ir::Value value) {
  const ir::Node* node = graph.producer(value);
  return node != nullptr && ir::is_view(node->primitive) ? base_of(graph, node->inputs[0]) : value;
}

ir::Value with_views_of(const ir::Graph& old, ir::Value value, ir::Graph& graph, ir::Value base) {
  const ir::Node* node = old.producer(value);
  if (node == nullptr || !ir::is_view(node->primitive)) return base;
  return graph.add(node->primitive, {with_views_of(old, node->inputs[0], graph, base)},
                   node->attributes);
}

bool is_strided(const ir::Graph& graph, ir::Value value) {
  const ir::Node* node = graph.producer(value);
  if (node == nullptr || !ir::is_view(node->primitive)) return false;
  return node->primitive != ir::Primitive::Reshape || is_strided(graph, node->inputs[0]);
}

std::optional<double> number_of(const ir::Graph& graph, ir::Value value) {
  const ir::Node* node = graph.producer(value);
  if (node == nullptr || node->primitive != ir::Primitive::Constant) return {};
  const Array& array = *node->attributes.constant;
  if (array.layout().count() != 1 || array.dtype() == DType::String ||
      array.device() != Device::Cpu) {
    return {};
  }
  return *runtime::copy_as(array, DType::Float64).data_as<double>();
}

bool is_row_of(const Shape& row, const Shape& shape, const Dim& columns) {
  const auto first =
      std::ranges::find_if(row, [](const Dim& size) { return size.constant() != 1; });
  const auto rank = row.end() - first;
  return rank <= std::ssize(shape) && identical(product(row), columns) &&
         identical(Shape(first, row.end()), Shape(shape.end() - rank, shape.end()));
}

bool same_but_for_ones(const Shape& a, const Shape& b) {
  const auto squeezed = [](Shape shape) {
    std::erase_if(shape, [](const Dim& size) { return size.constant() == 1; });
    return shape;
  };
  return identical(squeezed(a), squeezed(b));
}

}  // namespace plait::compile
