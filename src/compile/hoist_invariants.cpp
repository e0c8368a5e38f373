#include <algorithm>
#include <map>

#include "compile/may_throw.h"
#include "compile/passes.h"
#include "compile/rewriter.h"

namespace plait::compile {
namespace {

using ir::Value;

void hoist_from(const ir::Node& loop, Rewriter& outer) {
  const ir::Graph old = hoist_invariants(*loop.attributes.graphs[0]);
  const std::vector<bool> throws = find_throwing_nodes(old);
  std::vector<Value> operands = outer[loop.inputs];
  // By value of the body, what it is outside, if every iteration has the same.
  std::vector<Value> outside(old.values.size(), ir::kNoValue);
  const size_t varying = loop.attributes.loop.state + loop.attributes.loop.sequences;
  for (size_t i = varying; i < old.inputs.size(); ++i) outside[old.inputs[i]] = operands[i];

  Rewriter body(old);
  const auto inside = [&](Value value) {
    if (!body.has(value)) {
      operands.insert(operands.begin() + std::ssize(body.graph().inputs), outside[value]);
      body.map(value, body.graph().add_input(old.type(value)));
    }
    return body[value];
  };
  for (size_t i = 0; i < old.nodes.size(); ++i) {
    const ir::Node& node = old.nodes[i];
    std::vector<Value> inputs;
    for (const Value input : node.inputs) inputs.push_back(outside[input]);
    // A loop may not iterate, so what can fail stays in it.
    if (throws[i] || std::ranges::count(inputs, ir::kNoValue) > 0) {
      std::ranges::transform(node.inputs, inputs.begin(), inside);
      body.copy(node, std::move(inputs), node.attributes);
      continue;
    }
    const ir::Node& moved = outer.graph().add_node(node.primitive, std::move(inputs),
                                                   node.attributes, old.types(node.outputs));
    for (size_t k = 0; k < node.outputs.size(); ++k) outside[node.outputs[k]] = moved.outputs[k];
  }
  for (const Value output : old.outputs) inside(output);
  ir::Attributes attributes = loop.attributes;
  attributes.graphs = {std::make_shared<const ir::Graph>(std::move(body).finish())};
  outer.copy(loop, std::move(operands), std::move(attributes));
}

}  // namespace

ir::Graph hoist_invariants(const ir::Graph& graph) {
  Rewriter rewriter(graph);
  for (const ir::Node& node : graph.nodes) {
    if (node.is_loop()) {
      hoist_from(node, rewriter);
    } else {
      rewriter.copy(node, hoist_invariants);
    }
  }
  return std::move(rewriter).finish();
}

}  // namespace plait::compile
