#include "compile/review.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "compile/passes.h"
#include "compile/rewriter.h"
#include "compile/used_rows.h"
#include "ir/walk.h"

namespace plait::compile {
namespace {

using ir::Primitive;
using IsBatch = std::function<bool(const Dim&)>;

ir::Origin origin_of(const ir::Node& node) {
  return node.attributes.origin ? *node.attributes.origin : ir::Origin{};
}

Amount amount_of(const ir::Graph& graph, const Bindings& sizes) {
  Amount amount;
  for (const ir::Node& node : graph.nodes) {
    if (node.primitive == Primitive::Constant) continue;
    ++amount.operations;
    amount.flops += flops_of(graph, node, sizes);
  }
  return amount;
}

/// Whether `a` is a batch long on an axis, counted from the end, that `b` is stretched along.
bool stretches(const Shape& a, const Shape& b, const IsBatch& is_batch) {
  for (size_t i = 1; i <= a.size(); ++i) {
    if (is_batch(a[a.size() - i]) && (i > b.size() || b[b.size() - i].constant() == 1)) return true;
  }
  return false;
}

/// Finds (n, 1) against (n,) and its kin: operands of different ranks, each stretched along an axis
/// that `is_batch`. Pairs that are meant have their new axes written out, and so equal ranks.
void find_crossings(const ir::Graph& graph, const IsBatch& is_batch, std::vector<Crossing>& found) {
  for (const ir::Node& node : graph.nodes) {
    for (const auto& nested : node.attributes.graphs) find_crossings(*nested, is_batch, found);
    if (node.primitive != Primitive::Elementwise) continue;
    for (const ir::Value first : node.inputs) {
      for (const ir::Value second : node.inputs) {
        const Shape& a = graph.type(first).shape;
        const Shape& b = graph.type(second).shape;
        if (a.size() <= b.size() || !stretches(a, b, is_batch) || !stretches(b, a, is_batch)) {
          continue;
        }
        found.push_back({describe(node), origin_of(node), to_string(a), to_string(b),
                         to_string(graph.type(node.outputs[0]).shape)});
      }
    }
  }
}

/// `state` are the positions of the outputs that replace variables.
void find_dense_updates(const ir::Graph& graph, const std::vector<int>& state,
                        const Bindings& sizes, bool restricts, std::vector<DenseUpdate>& found) {
  for (const ir::Node& node : graph.nodes) {
    std::vector<int> inner(node.attributes.loop.state);
    std::iota(inner.begin(), inner.end(), 0);
    for (const auto& nested : node.attributes.graphs) {
      find_dense_updates(*nested, inner, sizes, restricts, found);
    }
  }
  const std::vector<RowFacts> facts = find_used_rows(graph);
  std::set<std::vector<int>> reported;
  for (const int output : state) {
    const RowFacts& own = facts[graph.outputs[output]];
    if (own.scatters.empty() || (restricts && own.elsewhere == RowFacts::Elsewhere::Base) ||
        !reported.insert(own.scatters).second) {
      continue;
    }
    DenseUpdate& update =
        found.emplace_back(DenseUpdate{origin_of(graph.nodes[own.scatters[0]]),
                                       sizes(graph.type(graph.outputs[output]).shape[0])});
    for (const int scatter : own.scatters) {
      update.rows_used += sizes(product(graph.type(graph.nodes[scatter].inputs[1]).shape));
    }
    if (own.spoiled_by >= 0) update.cause = describe(graph.nodes[own.spoiled_by]);
  }
}

bool is_scalar_arithmetic(const ir::Graph& graph, const ir::Node& node) {
  const ir::Type& type = graph.type(node.outputs[0]);
  return node.primitive == Primitive::Size || (node.is_pointwise() && type.dtype != DType::String &&
                                               product(type.shape).constant() == 1);
}

bool depends_on_an_input(const ir::Graph& graph) {
  const std::vector<int> uses = graph.count_uses();
  const auto is_sized = [](const ir::Node& node) {
    return !ir::is_constant(node.attributes.starts) || !ir::is_constant(node.attributes.shape);
  };
  return std::any_of(graph.inputs.begin(), graph.inputs.end(),
                     [&](ir::Value input) { return uses[input] > 0; }) ||
         std::any_of(graph.nodes.begin(), graph.nodes.end(), is_sized);
}

}  // namespace

Review review(const ir::Graph& graph, const Bindings& sizes, bool restricts_updates) {
  const ir::Graph live = without_dead_nodes(graph);
  const Amount all = amount_of(graph, sizes);
  Review result{amount_of(live, sizes)};
  result.dropped = {all.operations - result.kept.operations, all.flops - result.kept.flops};
  result.is_constant = !live.outputs.empty() && !depends_on_an_input(live);

  // Arguments that no op has tied together have a symbol each, but their lengths tell.
  std::optional<int64_t> batch;
  for (int i = 0; i < graph.arguments && !batch; ++i) {
    const Shape& shape = graph.type(graph.inputs[i]).shape;
    if (!shape.empty()) batch = sizes(shape[0]);
  }
  find_crossings(
      live, [&](const Dim& size) { return !size.is_constant() && sizes(size) == batch; },
      result.crossings);

  bool scatters = false;
  ir::for_each_node(live, [&](const ir::Node& node) {
    scatters |= node.primitive == Primitive::Scatter;
    if (node.attributes.constant) {
      result.constant_bytes +=
          static_cast<int64_t>(ir::distinct_bytes(node.attributes.constant->layout()));
    }
  });
  if (scatters) {
    std::vector<int> state;
    for (const auto& update : graph.updates) state.push_back(update.output);
    find_dense_updates(simplify(live), state, sizes, restricts_updates, result.dense_updates);
  }
  return result;
}

void review_placement(const ir::Graph& placed, Review& review) {
  for (const ir::Node& node : placed.nodes) {
    if (node.attributes.is_generated_loop()) continue;
    for (const auto& held : node.attributes.graphs) review_placement(*held, review);
    if (!node.attributes.graphs.empty() || node.primitive == Primitive::Constant ||
        ir::is_view(node.primitive))
      continue;
    const ir::Type& type = placed.type(node.outputs[0]);
    const bool on_host = placed.on_host(node.outputs[0]);
    const std::string location = origin_of(node).location;
    const std::string where = location.empty() ? "" : " at " + location;
    if (node.primitive == Primitive::Transfer) {
      review.transfers.push_back(to_string(type) + (on_host ? " to the host" : " to the device") +
                                 where);
    } else if (on_host && is_scalar_arithmetic(placed, node)) {
      ++review.host_scalars;
    } else if (on_host) {
      review.host_nodes.push_back(describe(node) + where);
    }
  }
}

}  // namespace plait::compile
