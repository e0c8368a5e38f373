#include "compile/tile_loops.h"

#include <algorithm>

#include "compile/rewriter.h"
#include "core/sizes/polynomial.h"

namespace plait::compile {
namespace {

using ir::kNoAxis;
using ir::Primitive;
using ir::Value;

/// A region as a graph of its own.
class Outline {
 public:
  Outline(const ir::Graph& graph, const Cuts& cuts, const Region& region,
          const OutlineOptions& options)
      : graph_(graph), cuts_(cuts), options_(options) {
    tiling_ = {cuts.extents[region.family], make_symbol("rows", {1, Interval::kHighest})};
    start_ = body_.add_input({DType::Int64, {}});
    for (const int node : region.nodes) add_node(node);
    for (const Value result : region.results) add_result(result);
  }

  TiledLoop finish() && { return {std::move(body_), std::move(tiling_), std::move(operands_)}; }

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
    if (!is_new) return entry->second;
    const ir::Node* node = graph_.producer(value);
    if (graph_.type(value).rank() == 0 && number_of(graph_, value)) {
      // The later passes see what it is.
      entry->second = body_.add(Primitive::Constant, {}, node->attributes);
    } else if (axis == kNoAxis && node != nullptr && ir::is_view(node->primitive) &&
               options_.takes_view != nullptr && options_.takes_view(graph_, *node)) {
      entry->second =
          body_.add(node->primitive, {tile_of(node->inputs[0], kNoAxis)}, node->attributes);
    } else {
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
      Shape row = graph_.type(output).shape;
      row[0] = factor_of(output, 0);
      const Value factor = body_.add(Primitive::Size, {}, {.starts = {product(row)}});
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
    if (options_.sums_in_double && link.output == kNoAxis && link.combiner == Combiner::Sum &&
        graph_.producer(result)->primitive == Primitive::Reduce &&
        graph_.type(result).dtype == DType::Float32) {
      tile = body_.add(Primitive::Convert, {tile}, {.dtype = DType::Float64});
    }
    body_.outputs.push_back(tile);
    tiling_.outputs.push_back({link.output, link.combiner});
  }

  const ir::Graph& graph_;
  const Cuts& cuts_;
  OutlineOptions options_;
  ir::Graph body_;
  ir::Tiling tiling_;
  Value start_ = ir::kNoValue;
  std::map<std::pair<Value, int>, Value> tiles_;
  std::vector<Value> operands_;
};

/// Keeps the order of the nodes outside the loops, and runs each loop when it is first needed.
class LoopBuilder {
 public:
  LoopBuilder(const ir::Graph& graph, const Regions& regions, std::vector<TiledLoop> loops)
      : graph_(graph), regions_(regions), rewriter_(graph), loops_(std::move(loops)) {}

  ir::Graph run() && {
    for (const Value value : regions_.first) provide(value);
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
      const auto& needs = region < 0 ? graph_.producer(value)->inputs : loops_[region].operands;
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
    TiledLoop& loop = loops_[region];
    const auto tiling = std::make_shared<const ir::Tiling>(std::move(loop.tiling));
    std::vector<ir::Type> types;
    for (size_t i = 0; i < results.size(); ++i) {
      types.push_back({loop.body.type(loop.body.outputs[i]).dtype, graph_.type(results[i]).shape});
      Shape& shape = types.back().shape;
      if (tiling->gives_partials(i)) shape.insert(shape.begin(), *tiling->blocks);
    }
    ir::Attributes with{.graphs = {std::make_shared<const ir::Graph>(std::move(loop.body))},
                        .tiling = tiling,
                        .origin = loop.origin};
    const std::vector<Value> outputs =
        graph
            .add_node(Primitive::Tiled, rewriter_[loop.operands], std::move(with), std::move(types))
            .outputs;
    for (size_t i = 0; i < results.size(); ++i) {
      Value result = outputs[i];
      if (tiling->gives_partials(i)) {
        result = graph.add(Primitive::Reduce, {result},
                           {.combiner = tiling->outputs[i].combiner,
                            .axes = {0},
                            .origin = graph_.producer(results[i])->attributes.origin});
      }
      const DType dtype = graph_.type(results[i]).dtype;
      if (graph.type(result).dtype != dtype)
        result = graph.add(Primitive::Convert, {result}, {.dtype = dtype});
      rewriter_.map(results[i], result);
    }
  }

  const ir::Graph& graph_;
  const Regions& regions_;
  Rewriter rewriter_;
  std::vector<TiledLoop> loops_;
};

}  // namespace

TiledLoop outline(const ir::Graph& graph, const Cuts& cuts, const Region& region,
                  const OutlineOptions& options) {
  return Outline(graph, cuts, region, options).finish();
}

ir::Graph with_loops(const ir::Graph& graph, const Regions& regions, std::vector<TiledLoop> loops) {
  return LoopBuilder(graph, regions, std::move(loops)).run();
}

}  // namespace plait::compile
