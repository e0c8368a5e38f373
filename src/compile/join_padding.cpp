// An image that is padded with zeros is a concatenation. A window over that reads the image itself,
// and starts further before it.
#include <algorithm>

#include "compile/passes.h"
#include "compile/rewriter.h"

namespace plait::compile {
namespace {

using ir::Primitive;
using ir::Value;

bool is_zeros(const ir::Graph& graph, Value value) {
  const ir::Node* node = graph.producer(value);
  if (node != nullptr && node->primitive == Primitive::Broadcast) value = node->inputs[0];
  return number_of(graph, value) == 0;
}

/// Takes a margin of zeros off `image`, if it has one, and adds it to `before`.
bool strip_margin(const ir::Graph& graph, Value& image, Shape& before) {
  const ir::Node* node = graph.producer(image);
  if (node == nullptr || node->primitive != Primitive::Concatenate) return false;
  const int64_t axis = node->attributes.axes[0];
  const auto has_data = [&](Value part) { return !is_zeros(graph, part); };
  if (axis == 0 || axis > std::ssize(before) ||
      std::ranges::count_if(node->inputs, has_data) != 1) {
    return false;
  }
  auto part = node->inputs.begin();
  for (; !has_data(*part); ++part)
    before[axis - 1] = before[axis - 1] + graph.type(*part).shape[axis];
  image = *part;
  return true;
}

/// A maximum ignores its padding. That is the same as zeros if each window covers a pixel, and no
/// pixel is negative.
bool ignores_zeros(const ir::Graph& graph, const ir::Node& pool, Value image, const Shape& before) {
  const ir::Node* source = graph.producer(image);
  if (source == nullptr || !source->is(Opcode::Relu)) return false;
  const auto& [sizes, strides, dilations] = *pool.attributes.window;
  for (int axis = 0; axis < sizes.size(); ++axis) {
    const Dim& pixels = graph.type(image).shape[axis + 1];
    const Dim last = (pool.attributes.shape[axis + 1] - 1) * strides[axis] - before[axis];
    if (dilations[axis] != 1 || !proven(pixels >= 1) || !proven(before[axis] < sizes[axis]) ||
        !proven(last < pixels)) {
      return false;
    }
  }
  return true;
}

}  // namespace

ir::Graph join_padding(ir::Graph graph) {
  bool has_changed = false;
  for (ir::Node& node : graph.nodes) {
    node.attributes = with_nested(std::move(node.attributes), join_padding);
    using enum Primitive;
    if (node.primitive != Unfold && node.primitive != WindowDot && node.primitive != WindowFilter &&
        node.primitive != WindowMax) {
      continue;
    }
    Value image = node.inputs[0];
    Shape before = node.attributes.starts;
    while (strip_margin(graph, image, before)) {
    }
    if (image == node.inputs[0] ||
        (node.primitive == WindowMax && !ignores_zeros(graph, node, image, before))) {
      continue;
    }
    node.inputs[0] = image;
    node.attributes.starts = std::move(before);
    has_changed = true;
  }
  return has_changed ? without_dead_nodes(std::move(graph)) : std::move(graph);
}

}  // namespace plait::compile
