// Runs an update on the rows that a gather picked, where it would leave the others as they are.
//
// The short form of a table has one row for each index, so that no size waits for the data. The
// gradients of equal indices are summed, in order, into the row of the last of them. The other rows
// see a gradient of zero, and are overwritten by that last one when all are put back.
#include <algorithm>
#include <map>

#include "compile/passes.h"
#include "compile/rewriter.h"
#include "compile/used_rows.h"

namespace plait::compile {
namespace {

using ir::Primitive;
using ir::Value;
using enum RowFacts::Elsewhere;

/// The short forms of tables, for the indices of some scatters.
class ShortForms {
 public:
  ShortForms(const ir::Graph& old, const std::vector<RowFacts>& facts, Rewriter& rewriter,
             std::vector<int> scatters)
      : old_(old),
        facts_(facts),
        rewriter_(rewriter),
        graph_(rewriter.graph()),
        scatters_(std::move(scatters)) {
    std::vector<Value> parts;
    for (const int scatter : scatters_) {
      const Value given = old.nodes[scatter].inputs[1];
      parts.push_back(reshaped(rewriter[given], {product(old.type(given).shape)}));
    }
    const ir::Node& first = old.nodes[scatters_[0]];
    origin_ = first.attributes.origin;
    indices_ = parts.size() == 1 ? parts[0] : add(Primitive::Concatenate, parts, {.axes = {0}});
    const Value last =
        add(Primitive::LastEqual, {indices_}, {.starts = {old.type(first.outputs[0]).shape[0]}});
    Dim start = 0;
    for (size_t i = 0; i < parts.size(); ++i) {
      const Shape own = graph_.type(parts[i]).shape;
      const Value places = parts.size() == 1 ? last
                                             : add(Primitive::Slice, {last},
                                                   {.shape = own, .starts = {start}, .steps = {1}});
      add_gradient(old.nodes[scatters_[i]], places);
      start = start + own[0];
    }
  }

  Value of(Value old) {
    if (const auto found = forms_.find(old); found != forms_.end()) return found->second;
    const std::vector<int>& own = facts_[old].scatters;
    if (own.empty() || !std::includes(scatters_.begin(), scatters_.end(), own.begin(), own.end())) {
      return forms_[old] = add(Primitive::Gather, {rewriter_[old], indices_}, {.axes = {0}});
    }
    const ir::Node& node = *old_.producer(old);
    std::vector<Value> inputs;
    for (const Value input : node.inputs) {
      inputs.push_back(spans_rows(old_, input, old) ? of(input) : rewriter_[input]);
    }
    return forms_[old] = graph_.add(node.primitive, std::move(inputs), node.attributes);
  }

  /// The whole of a value that equals its base in the other rows.
  Value put_back(Value old) {
    const Value rows = of(old);
    return add(Primitive::Scatter, {rewriter_[facts_[old].base], indices_, rows},
               {.combiner = Combiner::Replace, .axes = {0}});
  }

 private:
  Value add(Primitive primitive, std::vector<Value> inputs, ir::Attributes attributes) {
    attributes.origin = origin_;
    return graph_.add(primitive, std::move(inputs), std::move(attributes));
  }

  Value reshaped(Value value, const Shape& shape) {
    if (identical(graph_.type(value).shape, shape)) return value;
    return add(Primitive::Reshape, {value}, {.shape = shape});
  }

  void add_gradient(const ir::Node& scatter, Value places) {
    Shape shape = old_.type(scatter.outputs[0]).shape;
    shape[0] = graph_.type(places).shape[0];
    const Value updates = reshaped(rewriter_[scatter.inputs[2]], shape);
    shape[0] = graph_.type(indices_).shape[0];
    const Array zero = zero_of(graph_.type(updates).dtype);
    const Value zeros = add(Primitive::Broadcast, {graph_.add_constant(zero)}, {.shape = shape});
    forms_[scatter.outputs[0]] =
        graph_.add(Primitive::Scatter, {zeros, places, updates}, scatter.attributes);
  }

  const ir::Graph& old_;
  const std::vector<RowFacts>& facts_;
  Rewriter& rewriter_;
  ir::Graph& graph_;
  std::vector<int> scatters_;
  std::shared_ptr<const ir::Origin> origin_;
  Value indices_ = ir::kNoValue;
  std::map<Value, Value> forms_;
};

}  // namespace

ir::Graph restrict_updates_to_used_rows(const ir::Graph& graph) {
  const std::vector<RowFacts> facts = find_used_rows(graph);
  Rewriter rewriter(graph);
  std::map<std::vector<int>, ShortForms> known;
  const auto forms_for = [&](Value value) -> ShortForms& {
    const std::vector<int>& scatters = facts[value].scatters;
    return known.try_emplace(scatters, graph, facts, rewriter, scatters).first->second;
  };
  for (const ir::Node& node : graph.nodes) {
    const ir::Attributes& with = node.attributes;
    if (node.primitive == Primitive::Elementwise && facts[node.outputs[0]].elsewhere == Base) {
      rewriter.map(node.outputs[0], forms_for(node.outputs[0]).put_back(node.outputs[0]));
    } else if (node.primitive == Primitive::Reduce && with.combiner == Combiner::Sum &&
               with.axes.contains(0) && facts[node.inputs[0]].elsewhere == Zero) {
      // The norm that a gradient is clipped by.
      rewriter.copy(node, {forms_for(node.inputs[0]).of(node.inputs[0])}, with);
    } else {
      rewriter.copy(node, restrict_updates_to_used_rows);
    }
  }
  return without_dead_nodes(std::move(rewriter).finish());
}

}  // namespace plait::compile
