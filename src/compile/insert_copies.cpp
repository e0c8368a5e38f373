// Makes every copy that a program needs a node of its graph: before a reshape that strides cannot
// express, into an output that no kernel writes, and into a variable whose old value is still read.
#include <algorithm>
#include <set>

#include "compile/aliases.h"
#include "compile/may_throw.h"
#include "compile/passes.h"
#include "compile/rewriter.h"

namespace plait::compile {
namespace {

using ir::kNoAxis;
using ir::Primitive;
using ir::Value;

/// What a graph may assume of the memory that it is given.
struct Boundary {
  std::vector<bool> contiguous_inputs;
  /// Outputs that are windows of larger arrays, which only a copy can write.
  std::set<size_t> strided_outputs;
  /// Whether its updates are of a loop's own state, which nobody sees if the run stops.
  bool is_private = false;
};

/// Records, by value, whether it is contiguous at every size.
ir::Graph copy_before_views(const ir::Graph& old, const Boundary& boundary,
                            std::vector<bool>& contiguous) {
  Rewriter rewriter(old);
  ir::Graph& graph = rewriter.graph();
  contiguous = boundary.contiguous_inputs;
  const auto make_contiguous = [&](Value& value) {
    if (contiguous[value]) return;
    value = copy_of(graph, value);
    contiguous.push_back(true);
  };
  for (const ir::Node& node : old.nodes) {
    std::vector<Value> inputs = rewriter[node.inputs];
    const ir::Attributes& with = node.attributes;
    if (node.primitive == Primitive::Transfer ||
        (node.primitive == Primitive::Reshape &&
         !same_but_for_ones(old.type(node.inputs[0]).shape, with.shape))) {
      make_contiguous(inputs[0]);
    } else if (with.epilogue != Epilogue{}) {
      std::for_each(inputs.begin() + 2, inputs.end(), make_contiguous);
    } else if (with.is_generated_loop()) {
      std::ranges::for_each(inputs, make_contiguous);
    }
    bool result = !ir::is_view(node.primitive);
    if (node.primitive == Primitive::Constant) result = with.constant->layout().is_contiguous();
    if (node.primitive == Primitive::Reshape || node.primitive == Primitive::StopGradient) {
      result = contiguous[inputs[0]];
    }
    rewriter.copy(node, std::move(inputs), with);
    contiguous.resize(graph.values.size(), result);
  }
  return std::move(rewriter).finish();
}

class OutputPlacer {
 public:
  OutputPlacer(ir::Graph& graph, bool in_place, bool is_private)
      : graph_(graph), aliases_(graph), in_place_(in_place) {
    const std::vector<bool> throws = find_throwing_nodes(graph);
    for (int i = 0; i < std::ssize(throws); ++i) {
      if (throws[i] && !is_private) last_throw_ = i;
    }
  }

  /// Returns, by node, the updates that the graphs in it must allow.
  std::vector<std::vector<ir::Graph::Update>> run(const std::set<size_t>& strided) && {
    nested_updates_.resize(graph_.nodes.size());
    std::vector<Value> replaced(graph_.outputs.size(), ir::kNoValue);
    for (const ir::Graph::Update& update : graph_.updates) {
      replaced[update.output] = graph_.inputs[update.input];
    }
    std::vector<size_t> copied;
    std::set<Value> taken;
    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      const Value value = graph_.outputs[i];
      const bool direct = !strided.contains(i) && aliases_.is_computed(value) &&
                          aliases_.is_all_of_root(value) && !taken.contains(aliases_.root(value)) &&
                          (replaced[i] == ir::kNoValue || claim(aliases_.root(value), replaced[i]));
      if (direct) {
        taken.insert(aliases_.root(value));
      } else {
        copied.push_back(i);
      }
    }
    // All that reads an old value comes before the first copy over one.
    const std::set<Value> overwritten(replaced.begin(), replaced.end());
    for (const size_t i : copied) {
      Value& output = graph_.outputs[i];
      if (replaced[i] == ir::kNoValue ||
          (output != replaced[i] && overwritten.contains(aliases_.root(output)))) {
        output = copy_of(graph_, output);
      }
    }
    for (const size_t i : copied) {
      if (replaced[i] != ir::kNoValue) graph_.outputs[i] = copy_of(graph_, graph_.outputs[i]);
    }
    return std::move(nested_updates_);
  }

 private:
  /// Whether the kernel that computes `result` can write it over the input `old`. Nothing is
  /// overwritten while the run may still stop, so that a step changes all its variables or none.
  bool claim(Value result, Value old) {
    const int index = graph_.values[result].node;
    if (!in_place_ || index <= last_throw_ || aliases_.last_read(old) > index) return false;
    const ir::Node& node = graph_.nodes[index];
    if (aliases_.last_read(old) < index || aliases_.can_overwrite(result, old)) return true;
    const auto reads_old = [&](Value input) { return aliases_.root(input) == old; };
    const auto input = std::find(node.inputs.begin(), node.inputs.end(), old) - node.inputs.begin();
    const auto output =
        std::find(node.outputs.begin(), node.outputs.end(), result) - node.outputs.begin();
    if (node.attributes.graphs.empty() || node.is_loop() || node.attributes.banding ||
        node.attributes.is_generated_loop() || input == std::ssize(node.inputs) ||
        std::count_if(node.inputs.begin(), node.inputs.end(), reads_old) != 1 ||
        !identical(graph_.type(result).shape, graph_.type(old).shape)) {
      return false;
    }
    const auto& tiling = node.attributes.tiling;
    // A tile's body has one input more than its node, and a branch one fewer.
    const auto inner = input + (tiling ? 1 : node.primitive == Primitive::Cond ? -1 : 0);
    if (inner < 0 || inner >= std::ssize(node.attributes.graphs[0]->inputs) ||
        (tiling && (tiling->input_axes[input] != 0 || tiling->outputs[output].axis != 0))) {
      return false;
    }
    nested_updates_[index].push_back({static_cast<int>(output), static_cast<int>(inner)});
    return true;
  }

  ir::Graph& graph_;
  const Aliases aliases_;
  bool in_place_;
  int last_throw_ = -1;
  std::vector<std::vector<ir::Graph::Update>> nested_updates_;
};

Boundary boundary_inside(const ir::Node& node, const std::vector<bool>& contiguous,
                         bool is_private) {
  const auto& tiling = node.attributes.tiling;
  Boundary inside{.is_private = is_private || node.attributes.loop.state > 0};
  if (tiling) inside.contiguous_inputs.push_back(true);
  for (int i = node.primitive == Primitive::Cond ? 1 : 0; i < std::ssize(node.inputs); ++i) {
    // A loop keeps its state in its own outputs.
    const bool is_state = i < node.attributes.loop.state;
    inside.contiguous_inputs.push_back(
        is_state || (contiguous[node.inputs[i]] && (!tiling || tiling->input_axes[i] <= 0)));
  }
  inside.contiguous_inputs.resize(node.attributes.graphs[0]->inputs.size());
  for (size_t i = 0; tiling && i < node.outputs.size(); ++i) {
    if (tiling->outputs[i].axis > 0) inside.strided_outputs.insert(i);
  }
  return inside;
}

ir::Graph insert_copies(const ir::Graph& old, const Boundary& boundary, bool in_place) {
  std::vector<bool> contiguous;
  ir::Graph graph = copy_before_views(old, boundary, contiguous);
  const auto updates =
      OutputPlacer(graph, in_place, boundary.is_private).run(boundary.strided_outputs);
  for (size_t i = 0; i < updates.size(); ++i) {
    ir::Node& node = graph.nodes[i];
    if (node.attributes.is_generated_loop()) continue;
    for (auto& held : node.attributes.graphs) {
      ir::Graph nested = *held;
      nested.updates = updates[i];
      for (int k = 0; k < node.attributes.loop.state; ++k) nested.updates.push_back({k, k});
      held = std::make_shared<const ir::Graph>(
          insert_copies(nested, boundary_inside(node, contiguous, boundary.is_private), in_place));
    }
  }
  return graph;
}

}  // namespace

ir::Graph insert_copies(const ir::Graph& graph, bool in_place) {
  return insert_copies(graph, {std::vector<bool>(graph.inputs.size(), true)}, in_place);
}

}  // namespace plait::compile
