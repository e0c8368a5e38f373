#include "backends/cpu/passes/roundings.h"

#include <algorithm>
#include <span>

#include "compile/rewriter.h"
#include "core/half.h"

namespace plait::cpu {
namespace {

constexpr unsigned kInBFloat16 = 1;
constexpr unsigned kInFloat16 = 2;
constexpr unsigned kInBoth = kInBFloat16 | kInFloat16;

/// The inputs among whose elements, or zero, those of the result are, but for their signs.
std::span<const ir::Value> picked_from(const ir::Node& node) {
  using enum ir::Primitive;
  using enum Opcode;
  const std::span inputs = node.inputs;
  const ir::Primitive is = node.primitive;
  if (node.is(Select) || node.is(Gate)) return inputs.subspan(1);
  if (is == Concatenate || node.is(Minimum) || node.is(Maximum)) return inputs;
  const Combiner combiner = node.attributes.combiner;
  if (ir::is_view(is) || is == Convert || is == Pad || is == Gather || is == Unfold ||
      is == WindowMax ||
      (is == Reduce && (combiner == Combiner::Min || combiner == Combiner::Max)) || node.is(Relu) ||
      node.is(Negative) || node.is(Abs)) {
    return inputs.first(1);
  }
  return {};
}

/// Adds the Pad nodes that `value` is the sum of, and tells whether it is no more than that.
bool collect_pads(const ir::Graph& graph, ir::Value value, std::vector<const ir::Node*>& pads,
                  int depth) {
  const ir::Node* node = graph.producer(value);
  if (node == nullptr || depth == 0) return false;
  if (node->primitive == ir::Primitive::Pad) pads.push_back(node);
  if (!node->is(Opcode::Add)) return node->primitive == ir::Primitive::Pad;
  return std::ranges::all_of(node->inputs, [&](ir::Value term) {
    return identical(graph.type(term).shape, graph.type(value).shape) &&
           collect_pads(graph, term, pads, depth - 1);
  });
}

/// Whether it adds windows that do not overlap, as the gradient of a split does.
bool adds_windows(const ir::Graph& graph, ir::Value sum) {
  constexpr int kMostDepth = 8;
  std::vector<const ir::Node*> pads;
  if (!collect_pads(graph, sum, pads, kMostDepth)) return false;
  const auto lies_before = [&](const ir::Node* a, const ir::Node* b) {
    const Shape& sizes = graph.type(a->inputs[0]).shape;
    for (int axis = 0; axis < std::ssize(sizes); ++axis) {
      if (a->attributes.steps[axis] == 1 && b->attributes.steps[axis] == 1 &&
          proven(a->attributes.starts[axis] + sizes[axis] <= b->attributes.starts[axis])) {
        return true;
      }
    }
    return false;
  };
  for (size_t i = 0; i < pads.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      if (!lies_before(pads[i], pads[j]) && !lies_before(pads[j], pads[i])) return false;
    }
  }
  return true;
}

}  // namespace

Roundings::Roundings(const ir::Node& loop, Roundings& outer)
    : graph_(*loop.attributes.graphs[0]), given_(graph_.inputs.size()) {
  for (size_t i = loop.attributes.loop.state; i < given_.size(); ++i) {
    given_[i] = outer.dtypes_of(loop.inputs[i]);
  }
}

bool Roundings::fits(ir::Value value, DType half) {
  return (dtypes_of(value) & (half == DType::BFloat16 ? kInBFloat16 : kInFloat16)) != 0;
}

unsigned Roundings::dtypes_of(ir::Value value) {
  while (std::ssize(dtypes_) <= value) {
    const unsigned next = infer(static_cast<ir::Value>(dtypes_.size()));
    dtypes_.push_back(next);
  }
  return dtypes_[value];
}

unsigned Roundings::infer(ir::Value value) {
  const DType dtype = graph_.type(value).dtype;
  if (is_half(dtype)) return dtype == DType::BFloat16 ? kInBFloat16 : kInFloat16;
  if (size_of(dtype) == 1) return kInBoth;
  const ir::Node* node = graph_.producer(value);
  const auto position_in = [&](const std::vector<ir::Value>& values) {
    return std::ranges::find(values, value) - values.begin();
  };
  if (dtype != DType::Float32) return 0;
  if (node == nullptr) return given_.empty() ? 0 : given_[position_in(graph_.inputs)];
  if (node->primitive == ir::Primitive::Scan &&
      position_in(node->outputs) >= node->attributes.loop.state) {
    return Roundings(*node, *this)
        .dtypes_of(node->attributes.graphs[0]->outputs[position_in(node->outputs)]);
  }
  if (node->is(Opcode::RoundBFloat16)) return kInBFloat16;
  if (node->is(Opcode::RoundFloat16)) return kInFloat16;
  if (const auto number = compile::number_of(graph_, value)) {
    const auto x = static_cast<float>(*number);
    return (static_cast<float>(BFloat16(x)) == x ? kInBFloat16 : 0) |
           (static_cast<float>(Float16(x)) == x ? kInFloat16 : 0);
  }
  const bool joins = node->is(Opcode::Add) && adds_windows(graph_, value);
  const auto sources = joins ? std::span(node->inputs) : picked_from(*node);
  unsigned dtypes = sources.empty() ? 0 : kInBoth;
  for (const ir::Value source : sources) dtypes &= dtypes_[source];
  return dtypes;
}

}  // namespace plait::cpu
