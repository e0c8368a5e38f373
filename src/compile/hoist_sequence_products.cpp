// A recurrent layer multiplies each step's input by a weight. With a few rows a step, that reads
// the whole weight for little arithmetic, and one product over all the steps is several times
// faster. With many rows it gains nothing, and its result would have to come back from memory.
#include <algorithm>

#include "compile/passes.h"
#include "compile/rewriter.h"
#include "compile/tile_axes.h"

namespace plait::compile {
namespace {

using ir::Primitive;
using ir::Value;

int position_of(const ir::Graph& body, Value value) {
  return static_cast<int>(std::ranges::find(body.inputs, value) - body.inputs.begin());
}

bool is_sequence_product(const ir::Node& scan, const ir::Node& node) {
  const ir::Graph& body = *scan.attributes.graphs[0];
  if (node.primitive != Primitive::Matmul || body.type(node.outputs[0]).rank() != 2) return false;
  const int first = scan.attributes.loop.state;
  const int end = first + scan.attributes.loop.sequences;
  const int left = position_of(body, node.inputs[0]);
  const int right = position_of(body, node.inputs[1]);
  if (left < first || left >= end || right < end || right == std::ssize(body.inputs)) return false;
  constexpr int64_t kMostRows = 8;
  // The result is stored, and a later call may have a large batch.
  constexpr int64_t kMostGrowth = 16;
  const Shape& weight = body.type(node.inputs[1]).shape;
  return size_seen(body.type(node.inputs[0]).shape[0]) <= kMostRows &&
         proven(weight[1] <= kMostGrowth * weight[0]);
}

/// The products' results become more sequences.
void hoist_products(const ir::Node& scan, Rewriter& outer) {
  const ir::Graph& old = *scan.attributes.graphs[0];
  ir::Graph& graph = outer.graph();
  ir::Attributes with = scan.attributes;
  const std::vector<Value> given = outer[scan.inputs];
  std::vector<Value> sequences;
  Rewriter body(old);
  for (const ir::Node& node : old.nodes) {
    if (!is_sequence_product(scan, node)) {
      body.copy(node);
      continue;
    }
    const Value steps = given[position_of(old, node.inputs[0])];
    Shape shape = graph.type(steps).shape;
    const Value rows = reshaped(graph, steps, {shape[0] * shape[1], shape[2]});
    const Value all = graph.add(Primitive::Matmul, {rows, given[position_of(old, node.inputs[1])]},
                                node.attributes);
    shape.back() = graph.type(all).shape.back();
    sequences.push_back(reshaped(graph, all, shape));
    body.map(node.outputs[0], body.graph().add_input(old.type(node.outputs[0])));
  }
  ir::Graph changed = std::move(body).finish();
  const int end = with.loop.state + with.loop.sequences;
  std::rotate(changed.inputs.begin() + end, changed.inputs.end() - std::ssize(sequences),
              changed.inputs.end());
  std::vector<Value> operands = given;
  operands.insert(operands.begin() + end, sequences.begin(), sequences.end());
  with.loop.sequences += static_cast<int>(sequences.size());
  with.graphs = {std::make_shared<const ir::Graph>(std::move(changed))};
  outer.copy(scan, std::move(operands), std::move(with));
}

}  // namespace

ir::Graph hoist_sequence_products(ir::Graph graph) {
  const auto has_products = [](const ir::Node& node) {
    return node.primitive == Primitive::Scan &&
           std::ranges::any_of(node.attributes.graphs[0]->nodes, [&](const ir::Node& inner) {
             return is_sequence_product(node, inner);
           });
  };
  if (std::ranges::none_of(graph.nodes, has_products)) return graph;
  Rewriter rewriter(graph);
  for (const ir::Node& node : graph.nodes) {
    if (has_products(node)) {
      hoist_products(node, rewriter);
    } else {
      rewriter.copy(node);
    }
  }
  return std::move(rewriter).finish();
}

}  // namespace plait::compile
