#include <algorithm>
#include <map>

#include "backends/cuda/passes/passes.h"
#include "compile/rewriter.h"

namespace plait::cuda {
namespace {

using ir::Primitive;
using ir::Value;

Shape all_but_last(const Shape& shape) { return {shape.begin(), shape.end() - 1}; }
Shape as_matrix(const Shape& shape) { return {product(all_but_last(shape)), shape.back()}; }

class AxisMerger {
 public:
  explicit AxisMerger(const ir::Graph& old)
      : old_(old), rewriter_(old), graph_(rewriter_.graph()) {}

  ir::Graph run() && {
    for (const ir::Node& node : old_.nodes) {
      if (const std::optional<Value> result = merged(node)) {
        rewriter_.map(node.outputs[0], view(*result, old_.type(node.outputs[0]).shape));
      } else {
        rewriter_.copy(node, merge_leading_axes);
      }
    }
    return compile::without_dead_nodes(std::move(rewriter_).finish());
  }

 private:
  /// One reshape of what `value` is a reshape of, and the same each time.
  Value view(Value value, const Shape& shape) {
    while (const ir::Node* reshape = compile::made_by(graph_, value, Primitive::Reshape)) {
      if (compile::is_strided(graph_, value)) return compile::reshaped(graph_, value, shape);
      value = reshape->inputs[0];
    }
    std::vector<Value>& known = views_[value];
    const auto found = std::ranges::find_if(
        known, [&](Value each) { return identical(graph_.type(each).shape, shape); });
    if (found != known.end()) return *found;
    // Positions that are counted in their final shape belong to its rows.
    if (const ir::Node* iota = compile::made_by(graph_, value, Primitive::Iota);
        iota != nullptr && shape.size() > 1 && shape.back().constant() != 1) {
      return known.emplace_back(graph_.add(Primitive::Iota, iota->inputs,
                                           {.shape = shape, .origin = iota->attributes.origin}));
    }
    return known.emplace_back(compile::reshaped(graph_, value, shape));
  }

  /// The node's result, in any shape.
  std::optional<Value> merged(const ir::Node& node) {
    // A reshape would copy those.
    if (std::ranges::any_of(node.inputs, [&](Value x) { return compile::is_strided(old_, x); })) {
      return std::nullopt;
    }
    switch (node.primitive) {
      case Primitive::Reshape: return rewriter_[node.inputs[0]];
      case Primitive::Elementwise:
      case Primitive::Convert: return merged_map(node);
      case Primitive::Reduce: return merged_reduction(node);
      default: return std::nullopt;
    }
  }

  std::optional<Value> merged_map(const ir::Node& node) {
    const Shape& shape = old_.type(node.outputs[0]).shape;
    if (shape.size() < 3) return std::nullopt;
    std::vector<Value> inputs;
    for (const Value input : node.inputs) {
      const Shape& own = old_.type(input).shape;
      if (own.empty()) {
        inputs.push_back(rewriter_[input]);
      } else if (identical(all_but_last(own), all_but_last(shape))) {
        inputs.push_back(view(rewriter_[input], as_matrix(own)));
      } else if (product(all_but_last(own)).constant() == 1) {
        inputs.push_back(view(rewriter_[input], {own.back()}));
      } else {
        return std::nullopt;
      }
    }
    return graph_.add(node.primitive, std::move(inputs), node.attributes);
  }

  std::optional<Value> merged_reduction(const ir::Node& node) {
    const Value input = rewriter_[node.inputs[0]];
    const Shape shape = graph_.type(input).shape;
    ir::Attributes with = node.attributes;
    if (std::ranges::all_of(with.axes, [&](int64_t axis) { return shape[axis].constant() == 1; }))
      return input;
    const int rank = static_cast<int>(shape.size());
    if (rank < 3) return std::nullopt;
    if (with.axes == Ints{rank - 1}) {
      with.axes = {1};
      return graph_.add(Primitive::Reduce, {view(input, as_matrix(shape))}, with);
    }
    // That the merged axis is not empty may be past proving.
    const bool needs_elements = with.combiner == Combiner::Min || with.combiner == Combiner::Max;
    const int count = with.axes.size();
    if (needs_elements || count < 2 || std::ranges::max(with.axes) >= count) return std::nullopt;
    const auto kept = shape.begin() + std::min(count, rank - 1);
    with.axes = Ints::range(0, count == rank ? 2 : 1);
    const Shape matrix = {product(Shape(shape.begin(), kept)), product(Shape(kept, shape.end()))};
    return graph_.add(Primitive::Reduce, {view(input, matrix)}, with);
  }

  const ir::Graph& old_;
  compile::Rewriter rewriter_;
  ir::Graph& graph_;
  std::map<Value, std::vector<Value>> views_;
};

}  // namespace

ir::Graph merge_leading_axes(const ir::Graph& graph) { return AxisMerger(graph).run(); }

}  // namespace plait::cuda
