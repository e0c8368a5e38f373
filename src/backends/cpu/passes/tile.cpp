// The last part of tiling: each region becomes a Tiled node, whose body is the region's nodes with
// a new symbol for the length of the cut axis.
#include <algorithm>

#include "backends/cpu/passes/passes.h"
#include "backends/cpu/passes/tile_regions.h"
#include "compile/rewriter.h"
#include "core/sizes/polynomial.h"

namespace plait::cpu {
namespace {

using namespace compile;
using ir::kNoAxis;
using ir::Primitive;
using ir::Value;

/// A region as a graph of its own.
class Outline {
 public:
  Outline(const ir::Graph& graph, const Cuts& cuts, const Region& region, int64_t forced_rows)
      : graph_(graph), cuts_(cuts) {
    tiling_ = {cuts.extents[region.family], make_symbol("rows", {1, Interval::kHighest})};
    tiling_.forced_rows = forced_rows;
    start_ = body_.add_input({DType::Int64, {}});
    for (const int node : region.nodes) add_node(node);
    for (const Value result : region.results) add_result(result);
  }

  /// The values of the old graph that the loop takes.
  const std::vector<Value>& operands() const { return operands_; }

  ir::Attributes finish() && {
    return {.graphs = {std::make_shared<const ir::Graph>(std::move(body_))},
            .tiling = std::make_shared<const ir::Tiling>(std::move(tiling_))};
  }

 private:
  Dim factor_of(Value value, int axis) const {
    return *multiple_of(graph_.type(value).shape[axis], tiling_.extent);
  }

  ir::Type tile_type(Value value, int axis) const {
    ir::Type type = graph_.type(value);
    if (axis != kNoAxis) type.shape[axis] = tiling_.rows * factor_of(value, axis);
    return type;
  }

  /// `value` cut along `axis`: computed by the body if it has that, else a new input.
  Value tile_of(Value value, int axis) {
    const auto [entry, is_new] = tiles_.try_emplace({value, axis});
    if (is_new && graph_.type(value).rank() == 0 && number_of(graph_, value)) {
      // The later passes see what it is.
      entry->second = body_.add(Primitive::Constant, {}, graph_.producer(value)->attributes);
    } else if (is_new) {
      entry->second = body_.add_input(tile_type(value, axis));
      operands_.push_back(value);
      tiling_.input_axes.push_back(axis);
    }
    return entry->second;
  }

  void add_node(int index) {
    const ir::Node& node = graph_.nodes[index];
    const ir::AxisLink& link = cuts_.of_node[index]->link;
    const Value output = node.outputs[0];
    std::vector<Value> inputs;
    for (size_t i = 0; i < node.inputs.size(); ++i)
      inputs.push_back(tile_of(node.inputs[i], link.inputs[i]));
    if (node.primitive == Primitive::Iota) {
      const Value factor = body_.add(Primitive::Size, {}, {.starts = {factor_of(output, 0)}});
      const Value skipped =
          body_.add(Primitive::Elementwise, {start_, factor}, {.opcode = Opcode::Multiply});
      inputs[0] = body_.add(Primitive::Elementwise, {inputs[0], skipped}, {.opcode = Opcode::Add});
    }
    const ir::Type type = tile_type(output, link.output);
    ir::Attributes attributes = node.attributes;
    if (!attributes.shape.empty()) attributes.shape = type.shape;
    tiles_[{output, link.output}] =
        body_.add_node(node.primitive, std::move(inputs), std::move(attributes), {type}).outputs[0];
  }

  void add_result(Value result) {
    const ir::AxisLink& link = cuts_.of_node[graph_.values[result].node]->link;
    Value tile = tiles_.at({result, link.output});
    // Summed in double, the tiles lose no more than the kernel would have lost in one piece.
    if (link.output == kNoAxis && link.combiner == Combiner::Sum &&
        graph_.producer(result)->primitive == Primitive::Reduce &&
        graph_.type(result).dtype == DType::Float32) {
      tile = body_.add(Primitive::Convert, {tile}, {.dtype = DType::Float64});
    }
    body_.outputs.push_back(tile);
    tiling_.outputs.push_back({link.output, link.combiner});
  }

  const ir::Graph& graph_;
  const Cuts& cuts_;
  ir::Graph body_;
  ir::Tiling tiling_;
  Value start_ = ir::kNoValue;
  std::map<std::pair<Value, int>, Value> tiles_;
  std::vector<Value> operands_;
};

/// Keeps the order of the nodes outside the loops, and runs each loop when it is first needed.
class LoopBuilder {
 public:
  LoopBuilder(const ir::Graph& graph, const Cuts& cuts, int64_t forced_rows)
      : graph_(graph), regions_(form_regions(graph, cuts)), rewriter_(graph) {
    for (const Region& region : regions_.all)
      outlines_.emplace_back(graph, cuts, region, forced_rows);
  }

  ir::Graph run() && {
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      if (regions_.outside[i]) provide(graph_.nodes[i].outputs[0]);
    }
    for (const Value output : graph_.outputs) provide(output);
    return std::move(rewriter_).finish();
  }

 private:
  /// Adds what computes `wanted`, after all that that needs. Chains can be too long to recurse on.
  void provide(Value wanted) {
    for (std::vector<Value> pending = {wanted}; !pending.empty();) {
      const Value value = pending.back();
      if (rewriter_.has(value)) {
        pending.pop_back();
        continue;
      }
      const int region = regions_.source[value];
      const auto& needs =
          region < 0 ? graph_.producer(value)->inputs : outlines_[region].operands();
      std::copy_if(needs.rbegin(), needs.rend(), std::back_inserter(pending),
                   [&](Value need) { return !rewriter_.has(need); });
      if (pending.back() != value) continue;
      if (region < 0) {
        rewriter_.copy(*graph_.producer(value));
      } else {
        add_loop(region);
      }
    }
  }

  void add_loop(int region) {
    ir::Graph& graph = rewriter_.graph();
    const std::vector<Value>& results = regions_.all[region].results;
    std::vector<Value> operands = rewriter_[outlines_[region].operands()];
    ir::Attributes attributes = std::move(outlines_[region]).finish();
    const ir::Graph& body = *attributes.graphs[0];
    std::vector<ir::Type> types;
    for (size_t i = 0; i < results.size(); ++i) {
      types.push_back({body.type(body.outputs[i]).dtype, graph_.type(results[i]).shape});
    }
    const std::vector<Value> outputs = graph
                                           .add_node(Primitive::Tiled, std::move(operands),
                                                     std::move(attributes), std::move(types))
                                           .outputs;
    for (size_t i = 0; i < results.size(); ++i) {
      const DType dtype = graph_.type(results[i]).dtype;
      const bool widened = graph.type(outputs[i]).dtype != dtype;
      rewriter_.map(results[i], widened
                                    ? graph.add(Primitive::Convert, {outputs[i]}, {.dtype = dtype})
                                    : outputs[i]);
    }
  }

  const ir::Graph& graph_;
  Regions regions_;
  Rewriter rewriter_;
  std::vector<Outline> outlines_;
};

/// A loop's body, with a copy of each old state that it saves, and of each value that it gives
/// twice. These are needed anyway, and so can be made tile by tile.
ir::Graph with_copies_of_rows(const ir::Graph& body, int state) {
  Rewriter rewriter(body);
  // Old states go first, so that the new ones can be written over them.
  std::map<size_t, Value> saved;
  for (size_t i = state; i < body.outputs.size(); ++i) {
    if (body.producer(body.outputs[i]) != nullptr) continue;
    saved[i] = copy_of(rewriter.graph(), rewriter[body.outputs[i]]);
  }
  for (const ir::Node& node : body.nodes) rewriter.copy(node);
  ir::Graph graph = std::move(rewriter).finish();
  const auto first = graph.outputs.begin();
  for (auto row = first + state; row != graph.outputs.end(); ++row) {
    if (const auto found = saved.find(row - first); found != saved.end()) {
      *row = found->second;
    } else if (std::find(first, row, *row) != row) {
      *row = copy_of(graph, *row);
    }
  }
  return graph;
}

}  // namespace

ir::Graph tile(const ir::Graph& graph, const std::vector<bool>& untiled_weights,
               int64_t forced_rows) {
  Rewriter rewriter(graph);
  for (const ir::Node& node : graph.nodes) {
    const auto pass = [&](const ir::Graph& nested) {
      if (node.primitive != Primitive::Scan) return tile(nested, {}, forced_rows);
      return tile(with_copies_of_rows(nested, node.attributes.loop.state), {}, forced_rows);
    };
    rewriter.copy(node, rewriter[node.inputs], with_nested(node.attributes, pass));
  }
  ir::Graph result = std::move(rewriter).finish();
  const auto cut = [&](const Cuts& cuts) {
    if (!cuts.extents.empty()) result = LoopBuilder(result, cuts, forced_rows).run();
  };
  cut(cut_along_data(result, untiled_weights, forced_rows > 0));
  cut(cut_elementwise_chains(result, forced_rows > 0));
  return result;
}

}  // namespace plait::cpu
