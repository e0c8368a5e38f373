// The moments of a weight whose gradient is zero decay until they are subnormal, and rounding then
// keeps them there. XLA and TensorFlow flush subnormals everywhere; plait does it only here.
#include <map>

#include "compile/passes.h"
#include "compile/rewriter.h"
#include "core/formula.h"

namespace plait::compile {
namespace {

void flush_behind(ir::Graph& graph, const std::vector<int>& outputs) {
  // By node, which of its outputs.
  std::map<int, std::vector<int>> wanted;
  for (const int output : outputs) {
    const ir::Value value = base_of(graph, graph.outputs[output]);
    const ir::Node* node = graph.producer(value);
    if (node != nullptr) wanted[graph.values[value].node].push_back(value - node->outputs[0]);
  }
  for (const auto& [index, own] : wanted) {
    ir::Attributes& with = graph.nodes[index].attributes;
    if (graph.nodes[index].primitive == ir::Primitive::Chain) {
      Formula formula = *with.formula;
      formula.flushes_subnormals = true;
      with.formula = std::make_shared<const Formula>(std::move(formula));
    }
    if (with.banding) continue;
    for (auto& held : with.graphs) {
      ir::Graph nested = *held;
      flush_behind(nested, own);
      held = std::make_shared<const ir::Graph>(std::move(nested));
    }
  }
}

}  // namespace

ir::Graph flush_optimizer_subnormals(ir::Graph graph) {
  std::vector<int> outputs;
  for (const ir::Graph::Update& update : graph.updates) {
    if (update.is_optimizer_state) outputs.push_back(update.output);
  }
  flush_behind(graph, outputs);
  return graph;
}

}  // namespace plait::compile
