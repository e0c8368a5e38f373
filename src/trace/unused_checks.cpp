#include "trace/unused_checks.h"

#include <algorithm>

#include "compile/may_throw.h"
#include "ir/walk.h"
#include "plait/debug.h"
#include "trace/origin.h"

namespace plait {
namespace {

using compile::indexed_length;

/// Whether the indices are positions along an axis of the same length, as those of a sort are.
bool takes_positions(const ir::Graph& graph, const ir::Node& node) {
  using enum ir::Primitive;
  const ir::Node* source = graph.producer(node.inputs[1]);
  while (source != nullptr && !source->inputs.empty() && ir::is_view(source->primitive)) {
    source = graph.producer(source->inputs[0]);
  }
  const bool finds =
      source != nullptr && (source->primitive == ArgReduce || source->primitive == Argsort ||
                            source->primitive == ArgLargest);
  return finds &&
         identical(graph.type(source->inputs[0]).shape.back(), indexed_length(graph, node));
}

/// Python's ints have no width, so these have no counterpart in the eager call.
bool checks_width(const ir::Graph& graph, const ir::Node& node) {
  const ir::Node* source = node.is(Opcode::AtMost) ? graph.producer(node.inputs[0]) : nullptr;
  return node.is(Opcode::ExactAdd) || node.is(Opcode::ExactSubtract) ||
         node.is(Opcode::ExactMultiply) || node.is(Opcode::AtLeast) ||
         (source != nullptr && source->is(Opcode::AtLeast));
}

bool checks_operands(const ir::Graph& graph, const ir::Node& node) {
  if (checks_width(graph, node)) return false;
  if (node.primitive == ir::Primitive::Elementwise)
    return may_throw(node.attributes.opcode, graph.type(node.outputs[0]).dtype);
  if (compile::takes_indices(node)) return !takes_positions(graph, node);
  return std::ranges::any_of(node.attributes.graphs,
                             [](const auto& held) { return ir::any_node(*held, checks_operands); });
}

/// As an op and its gradient do.
bool check_alike(const ir::Graph& graph, const ir::Node& unused, const ir::Node& used) {
  const uint32_t name = unused.attributes.loop.name;
  if (name != 0) return used.attributes.loop.extends == name;
  return compile::check_same_indices(graph, unused, used);
}

std::vector<ir::Value> find_unused_checks(const ir::Graph& graph,
                                          const std::vector<ir::Value>& outputs) {
  std::vector<bool> live = graph.find_live(outputs);
  const auto is_live = [&](const ir::Node& node) {
    return std::ranges::any_of(node.outputs, [&](ir::Value value) { return live[value]; });
  };
  std::vector<ir::Value> kept;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const auto covers = [&](const ir::Node& other) {
      return is_live(other) && check_alike(graph, *node, other);
    };
    if (!is_live(*node) && !node->outputs.empty() && checks_operands(graph, *node) &&
        std::ranges::none_of(graph.nodes, covers)) {
      kept.push_back(node->outputs[0]);
      live[node->primitive == ir::Primitive::Gather ? node->inputs[1] : kept.back()] = true;
    }
    if (!is_live(*node)) continue;
    for (const ir::Value input : node->inputs) live[input] = true;
  }
  return kept;
}

/// An unused gather need only check its indices. Its table may be large, or costly to compute.
ir::Value without_table(ir::Graph& graph, ir::Value value) {
  using enum ir::Primitive;
  const ir::Node node = *graph.producer(value);
  if (node.primitive != Gather) return value;
  const Array element = Array::empty(DType::Bool, {});
  *element.data_as<bool>() = false;
  const Shape length = {indexed_length(graph, node)};
  const ir::Value table = graph.add(Broadcast, {graph.add_constant(element)}, {.shape = length});
  return graph.add(Gather, {table, node.inputs[1]},
                   {.axes = {0}, .origin = node.attributes.origin});
}

}  // namespace

void keep_unused_checks(Trace& trace, const Tensors& results) {
  // A gradient runs again what has been checked already.
  if (!trace.root().keeps_unused_checks || GradientOrigin::is_open()) return;
  // A function that gives nothing is dropped whole, and its caller is told so.
  if (!trace.is_branch() && results.empty() && trace.assigned().empty()) return;
  const ContextScope scope(&trace);
  std::vector<ir::Value> outputs;
  const auto add = [&](const Tensor& x) {
    if (!x.is_concrete()) outputs.push_back(trace.value_of(x));
  };
  std::ranges::for_each(results, add);
  for (const Variable& variable : trace.assigned()) add(trace.current_value(variable));
  Tensors kept;
  for (const ir::Value value : find_unused_checks(trace.graph(), outputs)) {
    kept.push_back(trace.tensor_of(without_table(trace.graph(), value)));
  }
  if (!kept.empty()) run_effect([](std::span<const Array> /*unused*/) {}, kept);
}

}  // namespace plait
