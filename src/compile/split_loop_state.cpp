// A decoder keeps all its layers' keys and values in one array. Each iteration slices that, writes
// a row of each slice, and stacks them again, which would copy the whole of it twice over.
#include <algorithm>

#include "compile/passes.h"
#include "compile/rewriter.h"
#include "ir/walk.h"

namespace plait::compile {
namespace {

using ir::Primitive;
using ir::Value;

/// One state of a loop, and the parts that the body joins to give its next value.
struct Partition {
  int64_t axis = 0;
  /// Where each part starts, and where the last ends.
  std::vector<int64_t> edges = {0};
  std::vector<Value> parts;

  /// The part that a slice of the state lies within.
  std::optional<size_t> part_under(const ir::Node& slice) const {
    const ir::Attributes& with = slice.attributes;
    if (slice.primitive != Primitive::Slice || with.steps[axis] != 1) return {};
    const auto start = with.starts[axis].constant();
    const auto size = with.shape[axis].constant();
    for (size_t i = 0; start && size && i < parts.size(); ++i) {
      if (*start >= edges[i] && *start + *size <= edges[i + 1]) return i;
    }
    return {};
  }
};

std::optional<Partition> partition_of(const ir::Graph& body, int state) {
  const ir::Node* join = made_by(body, body.outputs[state], Primitive::Concatenate);
  const Value input = body.inputs[state];
  if (join == nullptr || std::ranges::count(body.outputs, input) > 0) return {};
  Partition partition{.axis = join->attributes.axes[0], .parts = join->inputs};
  for (const Value part : partition.parts) {
    const auto size = body.type(part).shape[partition.axis].constant();
    if (!size) return {};
    partition.edges.push_back(partition.edges.back() + *size);
  }
  const bool reads_parts = std::ranges::all_of(body.nodes, [&](const ir::Node& node) {
    return std::ranges::count(node.inputs, input) == 0 || partition.part_under(node);
  });
  return reads_parts ? std::optional(std::move(partition)) : std::nullopt;
}

using Partitions = std::vector<std::optional<Partition>>;

/// By state, or empty if none can be split.
Partitions partitions_of(const ir::Node& node) {
  Partitions partitions;
  for (int i = 0; node.is_loop() && i < node.attributes.loop.state; ++i) {
    partitions.push_back(partition_of(*node.attributes.graphs[0], i));
  }
  const bool has_any = std::ranges::any_of(partitions, [](const auto& p) { return p.has_value(); });
  return has_any ? partitions : Partitions{};
}

/// A part is kept without the axis that stacking gave it, so that it can be split in its turn.
Value unstacked(const ir::Graph& body, Value part) {
  const ir::Node* reshape = made_by(body, part, Primitive::Reshape);
  return reshape != nullptr ? reshape->inputs[0] : part;
}

ir::Graph split_body(const ir::Graph& old, const Partitions& partitions) {
  Rewriter rewriter(old);
  ir::Graph& graph = rewriter.graph();
  std::vector<Value> inputs;
  std::vector<Value> outputs;
  std::vector<std::vector<Value>> parts(partitions.size());
  for (size_t i = 0; i < partitions.size(); ++i) {
    const auto& partition = partitions[i];
    if (!partition) {
      inputs.push_back(rewriter[old.inputs[i]]);
      outputs.push_back(old.outputs[i]);
      continue;
    }
    for (const Value part : partition->parts) {
      outputs.push_back(unstacked(old, part));
      inputs.push_back(graph.add_input(old.type(outputs.back())));
      parts[i].push_back(reshaped(graph, inputs.back(), old.type(part).shape));
    }
  }
  for (const ir::Node& node : old.nodes) {
    std::vector<Value> operands = rewriter[node.inputs];
    ir::Attributes with = node.attributes;
    for (size_t i = 0; node.primitive == Primitive::Slice && i < partitions.size(); ++i) {
      const auto& partition = partitions[i];
      if (!partition || node.inputs[0] != old.inputs[i]) continue;
      const size_t part = partition->part_under(node).value_or(0);
      operands[0] = parts[i][part];
      with.starts[partition->axis] = with.starts[partition->axis] - partition->edges[part];
    }
    rewriter.copy(node, std::move(operands), std::move(with));
  }
  for (size_t i = partitions.size(); i < old.inputs.size(); ++i) {
    inputs.push_back(rewriter[old.inputs[i]]);
  }
  outputs.insert(outputs.end(), old.outputs.begin() + std::ssize(partitions), old.outputs.end());
  graph.inputs = std::move(inputs);
  graph.outputs = rewriter[outputs];
  return std::move(graph);
}

void split_loop(const ir::Node& loop, const Partitions& partitions, Rewriter& outer) {
  const ir::Graph& body = *loop.attributes.graphs[0];
  ir::Graph& graph = outer.graph();
  const auto partition_at = [&](size_t i) {
    return i < partitions.size() && partitions[i] ? &*partitions[i] : nullptr;
  };
  std::vector<Value> operands;
  for (size_t i = 0; i < loop.inputs.size(); ++i) {
    const Value whole = outer[loop.inputs[i]];
    const Partition* partition = partition_at(i);
    if (partition == nullptr) operands.push_back(whole);
    for (size_t k = 0; partition != nullptr && k < partition->parts.size(); ++k) {
      const ir::Type& type = body.type(partition->parts[k]);
      Shape starts(type.rank(), 0);
      starts[partition->axis] = partition->edges[k];
      const Value part =
          graph.add(Primitive::Slice, {whole},
                    {.shape = type.shape, .starts = starts, .steps = Ints::filled(type.rank(), 1)});
      operands.push_back(
          reshaped(graph, part, body.type(unstacked(body, partition->parts[k])).shape));
    }
  }
  ir::Attributes with = loop.attributes;
  with.graphs = {std::make_shared<const ir::Graph>(split_body(body, partitions))};
  with.loop.state += static_cast<int>(operands.size() - loop.inputs.size());
  with.loop.name = with.loop.extends = 0;
  const std::vector<Value> results =
      graph.add_node(loop.primitive, std::move(operands), std::move(with)).outputs;
  auto next = results.begin();
  for (size_t i = 0; i < loop.outputs.size(); ++i) {
    const Partition* partition = partition_at(i);
    if (partition == nullptr) {
      outer.map(loop.outputs[i], *next++);
      continue;
    }
    std::vector<Value> parts;
    for (const Value part : partition->parts) {
      parts.push_back(reshaped(graph, *next++, body.type(part).shape));
    }
    outer.map(loop.outputs[i],
              graph.add(Primitive::Concatenate, std::move(parts),
                        {.axes = {partition->axis}, .origin = loop.attributes.origin}));
  }
}

ir::Graph split_once(const ir::Graph& graph) {
  Rewriter rewriter(graph);
  for (const ir::Node& node : graph.nodes) {
    if (const Partitions partitions = partitions_of(node); !partitions.empty()) {
      split_loop(node, partitions, rewriter);
    } else {
      rewriter.copy(node, split_once);
    }
  }
  return std::move(rewriter).finish();
}

}  // namespace

ir::Graph split_loop_state(ir::Graph graph) {
  const auto can_split = [](const ir::Graph& /*owner*/, const ir::Node& node) {
    return !partitions_of(node).empty();
  };
  // Parts that share their own parts could double in number at each level.
  constexpr int kMostLevels = 4;
  for (int level = 0; level < kMostLevels && ir::any_node(graph, can_split); ++level) {
    graph = simplify(split_once(graph));
  }
  return graph;
}

}  // namespace plait::compile
