#include "compile/tile_axes.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/sizes/size_scope.h"

namespace plait::compile {
namespace {

using ir::AxisLink;
using ir::kNoAxis;
using ir::Primitive;
using Links = std::vector<std::vector<AxisLink>>;

/// Below this, arrays of a fixed size stay in cache anyway.
constexpr int64_t kLeastBytes = int64_t{128} << 10;
/// Calls `visit(value, axis)` for each axis of the link.
template <class Visit>
void for_each_axis(const ir::Node& node, const AxisLink& link, const Visit& visit) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (link.inputs[i] != kNoAxis) visit(node.inputs[i], link.inputs[i]);
  }
  if (link.output != kNoAxis) visit(node.outputs[0], link.output);
}

/// A product with a large result and small operands, whose result is best used while in cache.
bool is_weight_gradient(const ir::Graph& graph, const ir::Node& node) {
  if (node.primitive != Primitive::Matmul) return false;
  const ir::Type& result = graph.type(node.outputs[0]);
  return result.rank() == 2 && result.bytes().is_constant() &&
         bytes_seen(result) > std::max(kLeastGradientBytes, bytes_seen(graph.type(node.inputs[1])));
}

struct Family {
  std::optional<Dim> extent;
  bool leads_argument = false;
  int kernels = 0;
  int64_t most_bytes = 0;

  bool is_symbolic() const { return !extent->is_constant(); }

  void meet(const Dim& size) {
    if (!extent || (!multiple_of(size, *extent) && multiple_of(*extent, size))) {
      extent = size;
    } else if (size.is_constant() && extent->is_constant()) {
      extent = std::gcd(*size.constant(), *extent->constant());
    }
  }
};

/// Union-find over all axes of all values.
class Families {
 public:
  Families(const ir::Graph& graph, Links links) : graph_(graph), links_(std::move(links)) {
    for (const auto& value : graph.values) {
      first_axis_.push_back(static_cast<int>(parent_.size()));
      for (int axis = 0; axis < value.type.rank(); ++axis)
        parent_.push_back(first_axis_.back() + axis);
    }
    for_each_link([&](const ir::Node& node, const AxisLink& link) {
      const int root = root_of(node, link);
      for_each_axis(node, link,
                    [&](ir::Value value, int axis) { parent_[find(value, axis)] = root; });
    });
    for_each_link([&](const ir::Node& node, const AxisLink& link) {
      Family& family = families_[root_of(node, link)];
      const bool is_kernel = !ir::is_view(node.primitive);
      family.kernels += is_kernel ? 1 : 0;
      for_each_axis(node, link, [&](ir::Value value, int axis) {
        family.meet(graph.type(value).shape[axis]);
        if (is_kernel)
          family.most_bytes = std::max(family.most_bytes, bytes_seen(graph.type(value)));
      });
    });
    for (int i = 0; i < graph.arguments; ++i) {
      if (graph.type(graph.inputs[i]).rank() == 0) continue;
      const auto family = families_.find(find(graph.inputs[i], 0));
      if (family != families_.end()) family->second.leads_argument = true;
    }
  }

  /// Each node takes its link in the best of the families that `suits` accepts.
  template <class Suits>
  Cuts choose(const Suits& suits) {
    std::vector<int> chosen;
    for (const auto& [root, family] : families_) {
      if (family.kernels > 0 && !proven(*family.extent <= 1) && suits(family))
        chosen.push_back(root);
    }
    const auto merit = [&](int root) {
      const Family& family = families_.at(root);
      return std::tuple(family.is_symbolic(), family.leads_argument, family.kernels, -root);
    };
    std::sort(chosen.begin(), chosen.end(), [&](int a, int b) { return merit(a) > merit(b); });
    Cuts cuts{{}, std::vector<std::optional<Cut>>(graph_.nodes.size())};
    std::map<int, int> rank_of;
    for (const int root : chosen) {
      rank_of[root] = static_cast<int>(cuts.extents.size());
      cuts.extents.push_back(*families_.at(root).extent);
    }
    for_each_link([&](const ir::Node& node, const AxisLink& link) {
      const auto rank = rank_of.find(root_of(node, link));
      std::optional<Cut>& cut = cuts.of_node[&node - graph_.nodes.data()];
      if (rank != rank_of.end() && (!cut || rank->second < cut->family) &&
          can_cut(node, link, cuts.extents[rank->second])) {
        cut = {rank->second, link};
      }
    });
    return cuts;
  }

 private:
  template <class Visit>
  void for_each_link(const Visit& visit) const {
    for (size_t i = 0; i < links_.size(); ++i) {
      for (const AxisLink& link : links_[i]) visit(graph_.nodes[i], link);
    }
  }

  int find(ir::Value value, int axis) {
    int at = first_axis_[value] + axis;
    while (parent_[at] != at) at = parent_[at] = parent_[parent_[at]];
    return at;
  }

  int root_of(const ir::Node& node, const AxisLink& link) {
    int root = 0;
    for_each_axis(node, link, [&](ir::Value value, int axis) { root = find(value, axis); });
    return root;
  }

  bool can_cut(const ir::Node& node, const AxisLink& link, const Dim& extent) const {
    bool can = true;
    for_each_axis(node, link, [&](ir::Value value, int axis) {
      // An axis that is guarded to be 1 is broadcast, and so not cut, wherever it is an operand.
      const Dim& size = graph_.type(value).shape[axis];
      can = can && multiple_of(size, extent) && !proven(size == 1);
    });
    int64_t whole_bytes = link.output == kNoAxis ? bytes_seen(graph_.type(node.outputs[0])) : 0;
    for (size_t i = 0; node.primitive == Primitive::Matmul && i < node.inputs.size(); ++i) {
      if (link.inputs[i] == kNoAxis) whole_bytes += bytes_seen(graph_.type(node.inputs[i]));
    }
    return can && whole_bytes <= kMostWholeBytes;
  }

  const ir::Graph& graph_;
  Links links_;
  std::vector<int> first_axis_;
  std::vector<int> parent_;
  std::map<int, Family> families_;
};

}  // namespace

int64_t size_seen(const Dim& size) {
  const SizeScope* scope = SizeScope::current();
  return (scope != nullptr ? scope->seen() : Bindings())(size);
}

int64_t bytes_seen(const ir::Type& type) { return size_seen(type.bytes()); }

std::optional<Dim> multiple_of(const Dim& size, const Dim& extent) {
  if (proven(size == extent)) return 1;
  const auto factor = divide_exactly(size, extent);
  return factor && proven(*factor >= 0) ? factor : std::nullopt;
}

Cuts cut_along_data(const ir::Graph& graph, const std::vector<bool>& untiled_weights,
                    bool however_small) {
  Links links;
  for (const ir::Node& node : graph.nodes) links.push_back(graph.links(node));
  Cuts cuts = Families(graph, std::move(links)).choose([&](const Family& family) {
    return family.is_symbolic() ||
           (family.leads_argument && (however_small || family.most_bytes >= kLeastBytes));
  });
  for (size_t i = 0; i < untiled_weights.size(); ++i) {
    if (untiled_weights[i]) cuts.of_node[i].reset();
  }
  return cuts;
}

Cuts cut_elementwise_chains(const ir::Graph& graph, bool however_small) {
  Links links(graph.nodes.size());
  for (size_t i = 0; i < links.size(); ++i) {
    const ir::Node& node = graph.nodes[i];
    if (!node.is_pointwise() && !is_weight_gradient(graph, node)) {
      continue;
    }
    links[i] = graph.links(node);
    links[i].resize(std::min<size_t>(links[i].size(), 1));
  }
  return Families(graph, std::move(links)).choose([&](const Family& family) {
    return family.kernels > 1 && (however_small || family.most_bytes >= kLeastBytes);
  });
}

}  // namespace plait::compile
