#include "backends/cuda/passes/cut_rows.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "backends/cuda/kernels/launch.h"
#include "backends/cuda/kernels/source.h"
#include "compile/rewriter.h"

namespace plait::cuda {
namespace {

using ir::kNoAxis;
using ir::Primitive;
using ir::Value;

/// A warp shares each result of a reduction.
constexpr int64_t kMostInRow = kWarpSize * kMostOfLane;
/// Each element of a scatter's table reads all the indices of its row.
constexpr int64_t kMostIndicesInRow = 32;

/// The product of all sizes but one, if each is a constant that generated code can index.
std::optional<int64_t> fixed_count(const ir::Type& type, int skipped = kNoAxis) {
  constexpr int64_t kMostSize = std::numeric_limits<int32_t>::max();
  int64_t count = 1;
  for (int axis = 0; axis < type.rank(); ++axis) {
    if (axis == skipped) continue;
    const int64_t size = type.shape[axis].constant().value_or(0);
    if (size <= 0 || size > kMostSize) return std::nullopt;
    count *= size;
  }
  return type.dtype == DType::String ? std::nullopt : std::optional(count);
}

/// Other kernels check a slice's bounds when they are prepared.
bool slices_within(const ir::Graph& graph, const ir::Node& node, int first_axis) {
  const ir::Attributes& with = node.attributes;
  const Shape& whole = graph.type(node.inputs[0]).shape;
  for (int axis = first_axis; axis < std::ssize(whole); ++axis) {
    const Dim& first = with.starts[axis];
    const Dim last = first + (with.shape[axis] - 1) * with.steps[axis];
    if (!first.is_constant() || !proven(min(first, last) >= 0) ||
        !proven(max(first, last) < whole[axis]))
      return false;
  }
  return true;
}

class RowCutter {
 public:
  RowCutter(const ir::Graph& graph, int64_t most_weight_bytes)
      : graph_(graph),
        most_weight_bytes_(most_weight_bytes),
        cuts_{{}, std::vector<std::optional<compile::Cut>>(graph.nodes.size())},
        parents_(graph.nodes.size()) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  compile::Cuts run() && {
    const auto count = static_cast<int>(graph_.nodes.size());
    for (int i = 0; i < count; ++i) cut(i);
    std::map<int, int> families;
    for (int i = 0; i < count; ++i) {
      std::optional<compile::Cut>& cut = cuts_.of_node[i];
      if (!cut) continue;
      const auto [family, is_new] = families.try_emplace(root_of(i), families.size());
      if (is_new) cuts_.extents.push_back(extent_of(graph_.nodes[i], cut->link));
      cut->family = family->second;
    }
    return std::move(cuts_);
  }

 private:
  int root_of(int node) {
    while (parents_[node] != node) node = parents_[node] = parents_[parents_[node]];
    return node;
  }

  /// Whether the node that computes `value` is cut along that axis of it.
  bool comes_in_tiles(Value value, int axis) const {
    const int node = graph_.values[value].node;
    if (node < 0 || axis == kNoAxis) return false;
    const std::optional<compile::Cut>& cut = cuts_.of_node[node];
    return cut && cut->link.output == axis;
  }

  Dim extent_of(const ir::Node& node, const ir::AxisLink& link) const {
    if (link.output != kNoAxis) return graph_.type(node.outputs[0]).shape[link.output];
    return graph_.type(node.inputs[0]).shape[link.inputs[0]];
  }

  void cut(int index) {
    const ir::Node& node = graph_.nodes[index];
    if (!has_code(node)) return;
    // A product's last link is along its depth, as for a weight's gradient, and comes first.
    std::vector<ir::AxisLink> links = graph_.links(node);
    std::ranges::reverse(links);
    const auto link =
        std::ranges::find_if(links, [&](const ir::AxisLink& each) { return suits(node, each); });
    if (link == links.end()) return;
    cuts_.of_node[index] = {0, *link};
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Value input = node.inputs[i];
      if (comes_in_tiles(input, link->inputs[i]))
        parents_[root_of(graph_.values[input].node)] = root_of(index);
    }
  }

  /// Whether it holds the totals of an earlier loop's blocks.
  bool is_partial(Value value) const {
    const ir::Node* loop = compile::made_by(graph_, value, Primitive::Tiled);
    return loop != nullptr && loop->attributes.tiling->gives_partials(value - loop->outputs[0]);
  }

  bool has_code(const ir::Node& node) const {
    using enum Primitive;
    if (node.attributes.device) return false;
    const ir::Type& out = graph_.type(node.outputs[0]);
    switch (node.primitive) {
      case Elementwise: return fits_chain(graph_, node);
      case Slice: return slices_within(graph_, node, 1);
      case Scatter: return fixed_count(graph_.type(node.inputs[1]), 0) <= kMostIndicesInRow;
      case Matmul: return out.dtype == DType::Float32 && out.rank() == 2;
      case Reduce: return !is_partial(node.inputs[0]);
      case Iota:
      case Convert:
      case Concatenate:
      case ArgReduce:
      case Gather: return true;
      default: return ir::is_view(node.primitive);
    }
  }

  bool suits(const ir::Node& node, const ir::AxisLink& link) const {
    const Dim extent = extent_of(node, link);
    const auto fits = [&](Value value, int axis) {
      const ir::Type& type = graph_.type(value);
      const std::optional<int64_t> count = fixed_count(type, axis);
      if (!count) return false;
      if (axis != kNoAxis) return identical(type.shape[axis], extent) && *count <= kMostInRow;
      return node.primitive != Primitive::Matmul ||
             *count * size_of(type.dtype) <= most_weight_bytes_;
    };
    // Only a weight's gradient reads a tile that is turned.
    const bool turns = node.primitive == Primitive::Transpose && node.attributes.axes == Ints{1, 0};
    if (proven(extent <= 1) || !fits(node.outputs[0], link.output) || (link.output > 0 && !turns))
      return false;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Value input = node.inputs[i];
      const int axis = link.inputs[i];
      if (!fits(input, axis)) return false;
      if (axis == kNoAxis) continue;
      const bool is_turned =
          node.primitive == Primitive::Matmul && link.output == kNoAxis && i == 0;
      const bool is_tile = comes_in_tiles(input, axis);
      if (is_turned ? !is_tile : axis != 0 || (!is_tile && compile::is_strided(graph_, input)))
        return false;
    }
    return true;
  }

  const ir::Graph& graph_;
  int64_t most_weight_bytes_;
  compile::Cuts cuts_;
  /// A union-find over the nodes, which joins each to those that it takes tiles from.
  std::vector<int> parents_;
};

}  // namespace

compile::Cuts cut_along_rows(const ir::Graph& graph, int64_t most_weight_bytes) {
  return RowCutter(graph, most_weight_bytes).run();
}

bool is_fixed_view(const ir::Graph& graph, const ir::Node& view) {
  return fixed_count(graph.type(view.inputs[0])) &&
         (view.primitive != Primitive::Slice || slices_within(graph, view, 0));
}

}  // namespace plait::cuda
