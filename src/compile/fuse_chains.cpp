// Elementwise nodes of one shape that feed each other become one Chain node. A group grows until
// something outside it needs one of its values, so it can run where its last node stood.
#include <algorithm>
#include <map>
#include <utility>

#include "compile/formulas.h"
#include "compile/passes.h"
#include "compile/rewriter.h"
#include "core/formula.h"

namespace plait::compile {
namespace {

using ir::Primitive;
using ir::Value;

class ChainFuser {
 public:
  ChainFuser(const ir::Graph& old, FitsChain fits)
      : old_(old),
        fits_(fits),
        uses_(old.count_uses()),
        group_of_(old.nodes.size(), kNoGroup),
        rewriter_(old) {}

  ir::Graph run() && {
    for (int i = 0; i < std::ssize(old_.nodes); ++i) join(i);
    for (int i = 0; i < std::ssize(old_.nodes); ++i) {
      const ir::Node& node = old_.nodes[i];
      if (group_of_[i] == kNoGroup || groups_[group_of_[i]].nodes.size() == 1) {
        rewriter_.copy(node, [&](const ir::Graph& held) { return fuse_chains(held, fits_); });
      } else if (groups_[group_of_[i]].nodes.back() == i) {
        add_chain(groups_[group_of_[i]].nodes);
      }
    }
    return std::move(rewriter_).finish();
  }

 private:
  static constexpr int kNoGroup = -1;

  struct Group {
    /// In order.
    std::vector<int> nodes;
    bool is_open = true;
  };

  struct Edges {
    std::vector<Value> inputs;
    std::vector<Value> results;
  };

  bool fits(const ir::Node& node) const {
    return node.is_pointwise() && !old_.on_host(node.outputs[0]) && fits_(old_, node);
  }

  Value output_of(int node) const { return old_.nodes[node].outputs[0]; }

  int group_behind(Value value) const {
    const int node = old_.values[value].node;
    return node < 0 ? kNoGroup : group_of_[node];
  }

  Edges edges_of(const std::vector<int>& nodes) const {
    Edges edges;
    std::map<Value, int> uses_inside;
    for (const int node : nodes) {
      for (const Value input : old_.nodes[node].inputs) {
        const bool is_inside = std::ranges::binary_search(nodes, old_.values[input].node);
        if (++uses_inside[input] == 1 && !is_inside) edges.inputs.push_back(input);
      }
    }
    for (const int node : nodes) {
      const Value value = output_of(node);
      if (uses_inside[value] < uses_[value]) edges.results.push_back(value);
    }
    return edges;
  }

  bool is_small_enough(const std::vector<int>& nodes) const {
    if (nodes.size() > Formula::kMostTerms) return false;
    const Edges edges = edges_of(nodes);
    return edges.inputs.size() + edges.results.size() <= Formula::kMostOperands;
  }

  /// Gives a node that fits a group of its own, and moves into it those of its inputs that it can.
  void join(int index) {
    const ir::Node& node = old_.nodes[index];
    const int own = fits(node) ? static_cast<int>(groups_.size()) : kNoGroup;
    if (own != kNoGroup) groups_.push_back({{index}});
    group_of_[index] = own;
    for (const Value input : node.inputs) {
      const int other = group_behind(input);
      if (other == kNoGroup || other == own) continue;
      if (std::exchange(groups_[other].is_open, false) && own != kNoGroup &&
          identical(old_.type(input).shape, old_.type(output_of(index)).shape)) {
        merge(other, own);
      }
    }
  }

  void merge(int from, int into) {
    std::vector<int> both;
    std::ranges::merge(groups_[from].nodes, groups_[into].nodes, std::back_inserter(both));
    if (!is_small_enough(both)) return;
    for (const int node : groups_[from].nodes) group_of_[node] = into;
    groups_[into].nodes = std::move(both);
  }

  void add_chain(const std::vector<int>& nodes) {
    const auto [inputs, results] = edges_of(nodes);
    Formula formula{static_cast<int>(inputs.size())};
    std::map<Value, int> numbers;
    for (const Value input : inputs) numbers.emplace(input, numbers.size());
    for (const int index : nodes) {
      const ir::Node& node = old_.nodes[index];
      Formula::Term& term = formula.terms.emplace_back(formula_of(old_, node).terms[0]);
      for (int& operand : term.operands) {
        if (operand >= 0) operand = numbers.at(node.inputs[operand]);
      }
      numbers.emplace(output_of(index), numbers.size());
    }
    for (const Value result : results) {
      formula.results.push_back({numbers.at(result) - formula.inputs, old_.type(result).dtype});
    }
    const ir::Node& last = old_.nodes[nodes.back()];
    const ir::Node& chain =
        rewriter_.graph().add_node(Primitive::Chain, rewriter_[inputs],
                                   {.shape = old_.type(last.outputs[0]).shape,
                                    .formula = std::make_shared<const Formula>(std::move(formula)),
                                    .origin = last.attributes.origin});
    for (size_t i = 0; i < results.size(); ++i) rewriter_.map(results[i], chain.outputs[i]);
  }

  const ir::Graph& old_;
  FitsChain fits_;
  std::vector<int> uses_;
  /// By node.
  std::vector<int> group_of_;
  std::vector<Group> groups_;
  Rewriter rewriter_;
};

}  // namespace

ir::Graph fuse_chains(const ir::Graph& graph, FitsChain fits) {
  // Without `simplify`, a chain could have no result at all.
  return ChainFuser(without_dead_nodes(graph), fits).run();
}

}  // namespace plait::compile
