// Ops on 16-bit floats are traced as a conversion to float32, the op, and a conversion back. Here a
// value that is narrowed and widened again stays in float32, and is only rounded. The later passes
// then see the graph that float32 would have had, with roundings that they can fuse.
#include <algorithm>

#include "backends/cpu/passes/passes.h"
#include "backends/cpu/passes/roundings.h"
#include "compile/rewriter.h"

namespace plait::cpu {
namespace {

using namespace compile;
using ir::Primitive;
using ir::Value;

class HalfWidener {
 public:
  explicit HalfWidener(const ir::Graph& old)
      : old_(old),
        rewriter_(old),
        graph_(rewriter_.graph()),
        roundings_(graph_),
        wide_(old.values.size(), ir::kNoValue) {}

  ir::Graph run() && {
    for (const ir::Node& node : old_.nodes) {
      if (node.primitive == Primitive::Convert) {
        convert(node);
        continue;
      }
      rewriter_.copy(node, widen_halves);
      if (node.outputs.size() == 1 && is_half(old_.type(node.outputs[0]).dtype)) {
        wide_[node.outputs[0]] = widened(node);
      }
    }
    return without_dead_nodes(std::move(rewriter_).finish());
  }

 private:
  Value converted(Value x, DType dtype, const ir::Node& node) {
    if (graph_.type(x).dtype == dtype) return x;
    return graph_.add(Primitive::Convert, {x}, {.dtype = dtype, .origin = node.attributes.origin});
  }

  Value rounded(Value x, DType half, const ir::Node& node) {
    if (roundings_.fits(x, half)) return x;
    return graph_.add(Primitive::Elementwise, {x},
                      {.opcode = rounding_to(half), .origin = node.attributes.origin});
  }

  void convert(const ir::Node& node) {
    const Value input = node.inputs[0];
    const DType dtype = node.attributes.dtype;
    Value x = wide_[input] != ir::kNoValue ? wide_[input] : rewriter_[input];
    if (is_half(dtype)) {
      x = wide_[node.outputs[0]] = rounded(converted(x, DType::Float32, node), dtype, node);
    }
    rewriter_.map(node.outputs[0], converted(x, dtype, node));
  }

  /// What a node that only moves halves gives in float32, if its inputs are known so.
  Value widened(const ir::Node& node) {
    const Primitive primitive = node.primitive;
    const Value output = node.outputs[0];
    if (primitive == Primitive::Constant && node.attributes.constant->layout().count() == 1) {
      return converted(rewriter_[output], DType::Float32, node);
    }
    if (!ir::is_view(primitive) && primitive != Primitive::Concatenate &&
        primitive != Primitive::Pad && primitive != Primitive::Gather) {
      return ir::kNoValue;
    }
    std::vector<Value> inputs;
    for (const Value input : node.inputs) {
      inputs.push_back(is_half(old_.type(input).dtype) ? wide_[input] : rewriter_[input]);
    }
    if (std::ranges::count(inputs, ir::kNoValue) > 0) return ir::kNoValue;
    // Of a table of weights, only the rows that are picked need rounding.
    const DType half = old_.type(output).dtype;
    const ir::Node* source = graph_.producer(inputs[0]);
    const bool rounds_later = primitive == Primitive::Gather && source != nullptr &&
                              source->is(rounding_to(half)) &&
                              graph_.producer(source->inputs[0]) == nullptr;
    if (rounds_later) inputs[0] = source->inputs[0];
    const Value moved = graph_
                            .add_node(primitive, std::move(inputs), node.attributes,
                                      {{DType::Float32, old_.type(output).shape}})
                            .outputs[0];
    return rounds_later ? rounded(moved, half, node) : moved;
  }

  const ir::Graph& old_;
  Rewriter rewriter_;
  ir::Graph& graph_;
  Roundings roundings_;
  /// By old value of a half dtype, the same numbers in float32, if they cost nothing more.
  std::vector<Value> wide_;
};

}  // namespace

ir::Graph widen_halves(const ir::Graph& graph) { return HalfWidener(graph).run(); }

}  // namespace plait::cpu
