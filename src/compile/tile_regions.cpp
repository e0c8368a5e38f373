// Each cut node gets a level: the number of loops that must finish before it can start. Nodes of
// one family and level share a loop.
#include "compile/tile_regions.h"

#include <algorithm>

#include "compile/may_throw.h"
#include "ir/walk.h"

namespace plait::compile {
namespace {

using ir::Primitive;

/// A per-row value that takes at most this many light kernels to get from whole arrays is computed
/// again in each loop that needs it. The limit keeps the program linear in the graph.
constexpr int kMostRecomputed = 48;
constexpr int kHeavy = kMostRecomputed + 1;

int own_cost(Primitive primitive) {
  if (ir::is_view(primitive)) return 0;
  const bool heavy = primitive == Primitive::Matmul || primitive == Primitive::Native ||
                     primitive == Primitive::Argsort || primitive == Primitive::Scatter ||
                     primitive == Primitive::ArgLargest ||
                     (slide_of(primitive) && primitive != Primitive::Unfold);
  return heavy ? kHeavy : 1;
}

bool has_effect(const ir::Node& node) {
  return ir::reaches_host(node) ||
         std::ranges::any_of(node.attributes.graphs,
                             [](const auto& held) { return ir::reaches_host(*held); });
}

constexpr int kCannotFail = -1;

/// By node, the first one that fails if it does: itself, or one that checks the same indices.
std::vector<int> find_first_checks(const ir::Graph& graph) {
  const std::vector<bool> throws = find_throwing_nodes(graph);
  std::vector<int> firsts(throws.size(), kCannotFail);
  for (size_t i = 0; i < throws.size(); ++i) {
    if (!throws[i]) continue;
    const auto is_like = [&](const ir::Node& earlier) {
      return check_same_indices(graph, earlier, graph.nodes[i]);
    };
    const auto earlier = std::span(graph.nodes).first(i);
    firsts[i] = static_cast<int>(std::ranges::find_if(earlier, is_like) - earlier.begin());
  }
  return firsts;
}

class Planner {
 public:
  Planner(const ir::Graph& graph, const Cuts& cuts)
      : graph_(graph),
        cuts_(cuts),
        count_(static_cast<int>(graph.nodes.size())),
        costs_(count_),
        levels_(count_),
        first_checks_(count_, kCannotFail),
        whole_at_(graph.values.size()),
        after_heavy_(graph.values.size()) {}

  Regions run() {
    measure_costs();
    find_ordered();
    // Reductions of cheap values, such as the sum of sample weights, get loops of their own first.
    // If the forward pass shared those, the backward pass would need all its activations stored.
    assign_levels(assign_levels(0));
    return collect();
  }

 private:
  bool is_cut(int node) const { return cuts_.of_node[node].has_value(); }
  bool is_view(int node) const { return ir::is_view(graph_.nodes[node].primitive); }
  bool is_ordered(int node) const { return node <= last_effect_ && first_checks_[node] == node; }
  bool is_cheap(int node) const { return costs_[node] < kHeavy; }

  /// Whether a later loop does better to compute it again than to have it stored. Patches are
  /// many times their image. A check that an effect waits for must run in its own loop.
  bool is_recomputed(int node) const {
    if (is_ordered(node)) return false;
    return is_cheap(node) || is_view(node) || graph_.nodes[node].primitive == Primitive::Unfold;
  }

  void measure_costs() {
    for (int i = 0; i < count_; ++i) {
      const ir::Node& node = graph_.nodes[i];
      int cost = is_cut(i) ? own_cost(node.primitive) : 0;
      bool after_heavy = false;
      for (size_t k = 0; k < node.inputs.size(); ++k) {
        if (const auto source = streamed_from(graph_, cuts_, i, k)) cost += costs_[*source];
        after_heavy = after_heavy || after_heavy_[node.inputs[k]];
      }
      costs_[i] = std::min(cost, kHeavy);
      for (const ir::Value output : node.outputs)
        after_heavy_[output] = after_heavy || !is_cheap(i);
    }
  }

  /// An effect, such as a print or a callback, happens if and only if no node before it fails.
  void find_ordered() {
    for (int i = 0; i < count_; ++i) {
      if (has_effect(graph_.nodes[i])) last_effect_ = i;
    }
    if (last_effect_ >= 0) first_checks_ = find_first_checks(graph_);
  }

  /// Puts each node as early as it can run, but no heavy one before `floor`. Returns the level at
  /// which all that cut nodes need of the work before the heavy nodes is ready.
  int assign_levels(int floor) {
    int ready = 0;
    // The first levels that follow the ordered nodes so far: those outside loops, and those inside.
    int after_uncut = 0, after_cut = 0;
    std::vector<int> after_uncut_at(count_);
    for (int i = 0; i < count_; ++i) {
      const ir::Node& node = graph_.nodes[i];
      int level = is_cheap(i) ? 0 : floor;
      for (size_t k = 0; k < node.inputs.size(); ++k) {
        const auto source = streamed_from(graph_, cuts_, i, k);
        const int at = source ? levels_[*source] : whole_at_[node.inputs[k]];
        level = std::max(level, at);
        if (is_cut(i) && !after_heavy_[node.inputs[k]]) ready = std::max(ready, at);
      }
      // A check that repeats another may pass the effects that lie between the two, and no others.
      after_uncut_at[i] = after_uncut;
      if (first_checks_[i] != kCannotFail)
        level = std::max(level, after_uncut_at[first_checks_[i]]);
      if (is_ordered(i) && is_cut(i)) {
        after_cut = std::max(after_cut, level + 1);
      } else if (is_ordered(i)) {
        if (has_effect(node)) level = std::max(level, after_cut);
        after_uncut = level;
      }
      levels_[i] = level;
      for (const ir::Value output : node.outputs) {
        whole_at_[output] = is_view(i) ? whole_at_[node.inputs[0]] : level + (is_cut(i) ? 1 : 0);
      }
    }
    return ready;
  }

  /// Walks back from the outputs, and notes for each value where it is needed.
  Regions collect() const {
    Regions regions{{}, std::vector<int>(graph_.values.size(), -1), std::vector<bool>(count_)};
    std::map<std::pair<int, int>, int> numbers;
    const auto region_of = [&](int node, int level) {
      const int family = cuts_.of_node[node]->family;
      const auto [entry, is_new] = numbers.try_emplace({family, level}, regions.all.size());
      if (is_new) regions.all.push_back({family});
      return entry->second;
    };
    std::vector<bool> whole(graph_.values.size());
    std::vector<std::vector<int>> wanted_at(count_);
    for (const ir::Value output : graph_.outputs) whole[output] = true;

    for (int i = count_ - 1; i >= 0; --i) {
      const ir::Node& node = graph_.nodes[i];
      std::vector<int>& levels = wanted_at[i];
      if (std::any_of(node.outputs.begin(), node.outputs.end(),
                      [&](ir::Value v) { return whole[v]; })) {
        if (is_cut(i) && !is_view(i)) {
          const int region = regions.source[node.outputs[0]] = region_of(i, levels_[i]);
          regions.all[region].results.push_back(node.outputs[0]);
          levels.push_back(levels_[i]);
        } else {
          regions.outside[i] = true;
          for (const ir::Value input : node.inputs) whole[input] = true;
        }
      }
      std::sort(levels.begin(), levels.end());
      levels.erase(std::unique(levels.begin(), levels.end()), levels.end());
      for (const int level : levels) {
        const int region = region_of(i, level);
        regions.all[region].nodes.push_back(i);
        for (size_t k = 0; k < node.inputs.size(); ++k) {
          const auto source = streamed_from(graph_, cuts_, i, k);
          if (source && (levels_[*source] == level || is_recomputed(*source))) {
            wanted_at[*source].push_back(level);
          } else {
            whole[node.inputs[k]] = true;
          }
        }
      }
    }
    for (Region& region : regions.all) {
      std::reverse(region.nodes.begin(), region.nodes.end());
      std::reverse(region.results.begin(), region.results.end());
    }
    for (int i = 0; i <= last_effect_; ++i) {
      if (!is_ordered(i)) continue;
      if (regions.outside[i]) {
        regions.first.push_back(graph_.nodes[i].outputs[0]);
      } else if (!wanted_at[i].empty()) {
        regions.first.push_back(regions.all[region_of(i, levels_[i])].results[0]);
      }
    }
    return regions;
  }

  const ir::Graph& graph_;
  const Cuts& cuts_;
  int count_;
  /// By node.
  std::vector<int> costs_;
  std::vector<int> levels_;
  /// All are `kCannotFail` in a graph with no effect.
  std::vector<int> first_checks_;
  int last_effect_ = -1;
  /// By value: the first level that can use all of it, and whether it follows a heavy cut node.
  std::vector<int> whole_at_;
  std::vector<bool> after_heavy_;
};

}  // namespace

std::optional<int> streamed_from(const ir::Graph& graph, const Cuts& cuts, int consumer,
                                 size_t index) {
  const int producer = graph.values[graph.nodes[consumer].inputs[index]].node;
  const auto& to = cuts.of_node[consumer];
  if (!to || producer < 0) return std::nullopt;
  const auto& from = cuts.of_node[producer];
  if (!from || from->reduces() || from->link.output != to->link.inputs[index]) return std::nullopt;
  return producer;
}

Regions form_regions(const ir::Graph& graph, const Cuts& cuts) {
  return Planner(graph, cuts).run();
}

}  // namespace plait::compile
