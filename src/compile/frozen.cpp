#include "compile/frozen.h"

#include <algorithm>

#include "compile/may_throw.h"
#include "ir/walk.h"

namespace plait::compile {
namespace {

using ir::Primitive;
using ir::Value;

/// Strings are pointers into their source, which a kept array would outlive.
bool can_be_frozen(const ir::Type& type) {
  return type.dtype != DType::String && ir::is_constant(type.shape);
}

}  // namespace

Frozen::Frozen(const ir::Graph& graph)
    : graph_(graph),
      sources_(graph.values.size(), ir::kNoValue),
      depends_on_data_(graph.values.size()) {
  for (int i = 0; i < std::ssize(graph.inputs); ++i) {
    const Value input = graph.inputs[i];
    if (i < std::ssize(graph.inputs) - graph.variables) {
      depends_on_data_[input] = true;
    } else if (can_be_frozen(graph.type(input))) {
      sources_[input] = input;
    }
  }
  for (const ir::Graph::Update& update : graph.updates) {
    sources_[graph.inputs[update.input]] = ir::kNoValue;
  }
  add_nodes();
}

Frozen::Frozen(const ir::Node& loop, const Frozen& outer)
    : graph_(*loop.attributes.graphs[0]),
      sources_(graph_.values.size(), ir::kNoValue),
      depends_on_data_(graph_.values.size()) {
  const int varying = loop.attributes.loop.state + loop.attributes.loop.sequences;
  for (int i = 0; i < std::ssize(graph_.inputs); ++i) {
    const Value input = graph_.inputs[i];
    if (i >= varying && outer(loop.inputs[i]) && outer.is_worth_keeping(loop.inputs[i])) {
      sources_[input] = input;
    } else {
      depends_on_data_[input] = true;
    }
  }
  add_nodes();
}

void Frozen::add_nodes() {
  const std::vector<bool> throws = find_throwing_nodes(graph_);
  for (size_t i = 0; i < graph_.nodes.size(); ++i) {
    const ir::Node& node = graph_.nodes[i];
    const bool has_data =
        ir::is_effectful_call(node) ||
        std::ranges::any_of(node.inputs, [&](Value v) { return depends_on_data(v); });
    for (const Value output : node.outputs) depends_on_data_[output] = has_data;
    if (!throws[i] && !ir::reaches_host(node)) add(node);
  }
}

void Frozen::add(const ir::Node& node) {
  // The graphs of any other node may have sizes that vary.
  if ((!node.attributes.graphs.empty() && node.primitive != Primitive::Tiled) ||
      !ir::is_constant(node.attributes.starts) ||
      !std::ranges::all_of(node.inputs, std::cref(*this)) ||
      !std::ranges::all_of(node.outputs, [&](Value v) { return can_be_frozen(graph_.type(v)); })) {
    return;
  }
  Value largest = ir::kNoValue;
  for (const Value input : node.inputs) {
    if (largest == ir::kNoValue || bytes_of(source(input)) > bytes_of(largest)) {
      largest = source(input);
    }
  }
  for (const Value output : node.outputs) sources_[output] = node.inputs.empty() ? output : largest;
}

bool Frozen::is_worth_keeping(Value value) const {
  const ir::Node* node = graph_.producer(value);
  const auto parts =
      node != nullptr && node->primitive == Primitive::Concatenate ? std::ssize(node->inputs) : 1;
  return is_modest_copy(bytes_of(value), parts * bytes_of(source(value)));
}

}  // namespace plait::compile
