#include "compile/aliases.h"

#include <algorithm>
#include <numeric>

#include "core/formula.h"

namespace plait::compile {

using ir::Primitive;

Aliases::Aliases(const ir::Graph& graph)
    : graph_(graph),
      roots_(graph.values.size()),
      all_of_root_(graph.values.size(), true),
      computed_(graph.values.size()),
      last_reads_(graph.values.size(), -1) {
  std::iota(roots_.begin(), roots_.end(), 0);
  const auto count = static_cast<int>(graph.nodes.size());
  for (int i = 0; i < count; ++i) {
    const ir::Node& node = graph.nodes[i];
    if (ir::is_view(node.primitive)) {
      const bool keeps_order =
          node.primitive == Primitive::Reshape || node.primitive == Primitive::StopGradient;
      roots_[node.outputs[0]] = roots_[node.inputs[0]];
      all_of_root_[node.outputs[0]] = keeps_order && all_of_root_[node.inputs[0]];
      continue;
    }
    for (const ir::Value input : node.inputs) last_reads_[root(input)] = i;
    for (const ir::Value output : node.outputs)
      computed_[output] = node.primitive != Primitive::Constant;
  }
  for (const ir::Value output : graph.outputs) last_reads_[root(output)] = count;
}

bool Aliases::reads(const ir::Node& node, ir::Value value) const {
  return std::ranges::any_of(node.inputs,
                             [&](ir::Value input) { return root(input) == root(value); });
}

bool Aliases::can_overwrite(ir::Value result, ir::Value memory) const {
  const ir::Node& node = *graph_.producer(result);
  if (node.primitive == Primitive::Scatter) {
    const auto reads = [&](int i) { return root(node.inputs[i]) == root(memory); };
    return is_all_of_root(node.inputs[0]) && reads(0) && !reads(1) && !reads(2);
  }
  if (node.attributes.epilogue.addend) {
    if (node.attributes.native != nullptr && node.attributes.native->rereads_addend) return false;
    const ir::Value addend = node.inputs[node.attributes.epilogue.addend_position()];
    const auto reads = [&](ir::Value input) { return root(input) == root(memory); };
    return is_all_of_root(addend) && reads(addend) &&
           std::count_if(node.inputs.begin(), node.inputs.end(), reads) == 1;
  }
  if (node.primitive == Primitive::Chain) {
    const auto& formula = node.attributes.formula;
    const auto position =
        static_cast<int>(std::ranges::find(node.outputs, result) - node.outputs.begin());
    for (int i = 0; i < formula->inputs; ++i) {
      if (root(node.inputs[i]) == root(memory) && !formula->is_done_with(i, position)) return false;
    }
  } else if (!node.is_pointwise()) {
    return false;
  }
  const ir::Type& out = graph_.type(result);
  return std::all_of(node.inputs.begin(), node.inputs.end(), [&](ir::Value input) {
    const ir::Type& in = graph_.type(input);
    return root(input) != root(memory) ||
           (is_all_of_root(input) && in.dtype == out.dtype && identical(in.shape, out.shape));
  });
}

}  // namespace plait::compile
