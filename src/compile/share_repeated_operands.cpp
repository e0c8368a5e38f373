// In grouped-query attention several heads share their keys and values, which models write as a
// repeat. The heads of a group become more rows of one product, and nothing is repeated.
#include <algorithm>

#include "compile/passes.h"
#include "compile/rewriter.h"
#include "ir/walk.h"

namespace plait::compile {
namespace {

using ir::Primitive;
using ir::Value;

/// An operand that has `copies` neighbouring copies of each matrix of `source`.
struct Repeat {
  Value source = ir::kNoValue;
  Shape shape;
  Dim copies;
  /// The transposes and conversions that follow the repeat, the last first.
  std::vector<const ir::Node*> steps;
};

/// A repeat is a broadcast along a new axis, which a reshape merges with the one before it.
std::optional<Repeat> repeat_behind(const ir::Graph& graph, const ir::Node& product) {
  if (product.primitive != Primitive::Matmul) return {};
  Value value = product.inputs[1];
  int64_t axis = graph.type(value).rank() - 3;
  Repeat repeat;
  const ir::Node* node = graph.producer(value);
  for (; axis >= 0 && node != nullptr; node = graph.producer(value = node->inputs[0])) {
    if (node->primitive == Primitive::Transpose) {
      axis = node->attributes.axes[axis];
    } else if (node->primitive != Primitive::Convert) {
      break;
    }
    repeat.steps.push_back(node);
  }
  if (axis < 0 || node == nullptr || node->primitive != Primitive::Reshape) return {};
  const ir::Node* broadcast = made_by(graph, node->inputs[0], Primitive::Broadcast);
  if (broadcast == nullptr || graph.type(node->inputs[0]).rank() != graph.type(value).rank() + 1) {
    return {};
  }
  repeat.source = broadcast->inputs[0];
  repeat.shape = graph.type(node->inputs[0]).shape;
  repeat.copies = std::exchange(repeat.shape[axis + 1], 1);
  if (!identical(repeat.shape, graph.type(repeat.source).shape)) return {};
  repeat.shape.erase(repeat.shape.begin() + axis + 1);
  Shape merged = repeat.shape;
  merged[axis] = merged[axis] * repeat.copies;
  return identical(merged, graph.type(value).shape) ? std::optional(std::move(repeat))
                                                    : std::nullopt;
}

ir::Graph share_operands(const ir::Graph& old) {
  Rewriter rewriter(old);
  ir::Graph& graph = rewriter.graph();
  for (const ir::Node& node : old.nodes) {
    const auto repeat = repeat_behind(old, node);
    if (!repeat) {
      rewriter.copy(node, share_operands);
      continue;
    }
    Value right = reshaped(graph, rewriter[repeat->source], repeat->shape);
    for (auto step = repeat->steps.rbegin(); step != repeat->steps.rend(); ++step) {
      right = graph.add((*step)->primitive, {right}, (*step)->attributes);
    }
    Shape shape = old.type(node.inputs[0]).shape;
    const size_t rows = shape.size() - 2;
    shape[rows - 1] = graph.type(right).shape[rows - 1];
    shape[rows] = shape[rows] * repeat->copies;
    const Value left = reshaped(graph, rewriter[node.inputs[0]], shape);
    const Value product = graph.add(Primitive::Matmul, {left, right}, node.attributes);
    rewriter.map(node.outputs[0], reshaped(graph, product, old.type(node.outputs[0]).shape));
  }
  return std::move(rewriter).finish();
}

}  // namespace

ir::Graph share_repeated_operands(ir::Graph graph) {
  const bool has_any = ir::any_node(graph, [](const ir::Graph& owner, const ir::Node& node) {
    return repeat_behind(owner, node).has_value();
  });
  return has_any ? simplify(share_operands(graph)) : std::move(graph);
}

}  // namespace plait::compile
