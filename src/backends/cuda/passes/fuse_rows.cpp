// Forms regions as the CPU does, and plans each for a block. A region that does not fit the card
// gives up its largest nodes, and one that gains nothing gives up all, until every one that is left
// is a kernel.
#include <algorithm>
#include <bit>

#include "backends/cuda/kernels/launch.h"
#include "backends/cuda/kernels/source.h"
#include "backends/cuda/passes/cut_rows.h"
#include "backends/cuda/passes/passes.h"
#include "backends/cuda/tasks/tile_plan.h"
#include "compile/passes.h"
#include "compile/rewriter.h"
#include "compile/tile_loops.h"
#include "core/arithmetic.h"

namespace plait::cuda {
namespace {

using compile::Region;
using compile::TiledLoop;
using ir::Primitive;

/// Of a thread's 255. The rest are for the product that is being made, and its addresses.
constexpr int64_t kMostRegistersOfTotals = 128;
/// Beyond this, NVRTC takes many seconds.
constexpr int64_t kMostKernelsInLoop = 128;
/// The height of a tensor core's fragment, and what leaves each thread 32 sums of a panel.
constexpr Range kRowsOfProducts = {16, 64};
/// Each thread has from 1 to 16 elements of the widest value.
constexpr Range kElementsInTile = {kThreads, int64_t{16} * kThreads};
/// Several blocks without products share a multiprocessor, and hide each other's loads.
constexpr int64_t kUsualSharedBytes = int64_t{32} << 10;

int64_t power_of_two_in(int64_t wanted, Range range) {
  return static_cast<int64_t>(std::bit_floor<uint64_t>(std::clamp(wanted, range.begin, range.end)));
}

bool is_kernel(const ir::Node& node) {
  return !ir::is_view(node.primitive) && !node.inputs.empty();
}

class RowFuser {
 public:
  RowFuser(const ir::Graph& graph, Products products, const Card& card,
           const CompileOptions& options)
      : graph_(graph),
        products_(products),
        card_(card),
        options_(options),
        cuts_(cut_along_rows(graph, products == Products::Inside ? card.shared_bytes : 0)) {}

  ir::Graph run() && {
    while (true) {
      const compile::Regions regions = form_regions(graph_, cuts_);
      if (regions.all.empty()) return graph_;
      std::vector<TiledLoop> loops;
      std::vector<bool> is_kept(graph_.nodes.size());
      std::vector<std::vector<int>> given_up;
      for (const Region& region : regions.all) {
        std::vector<int> nodes = plan(region, loops);
        if (!nodes.empty()) {
          given_up.push_back(std::move(nodes));
          continue;
        }
        for (const int node : region.nodes) is_kept[node] = true;
      }
      if (given_up.empty()) return with_loops(graph_, regions, std::move(loops));
      // A node that a good loop has too stays there, unless nothing else can go.
      for (const std::vector<int>& nodes : given_up) {
        const bool all_go = std::ranges::all_of(nodes, [&](int node) { return is_kept[node]; });
        for (const int node : nodes) {
          if (all_go || !is_kept[node]) cuts_.of_node[node].reset();
        }
      }
    }
  }

 private:
  std::vector<int> kernels_of(const Region& region) const {
    std::vector<int> nodes = region.nodes;
    std::erase_if(nodes, [&](int node) { return !is_kernel(graph_.nodes[node]); });
    return nodes;
  }

  /// Those of `nodes` for which `measure` is greatest.
  template <class Measure>
  std::vector<int> largest(std::vector<int> nodes, const Measure& measure) const {
    const auto size = [&](int node) {
      return measure(graph_.nodes[node], cuts_.of_node[node].value());
    };
    const int64_t most = size(std::ranges::max(nodes, {}, size));
    std::erase_if(nodes, [&](int node) { return size(node) < most; });
    return nodes;
  }

  int64_t elements_seen(ir::Value value) const {
    return compile::size_seen(product(graph_.type(value).shape));
  }

  /// Chains need no loop, and nor does one node that has a good kernel of its own.
  bool gains(const ir::Graph& body, const ir::Tiling& tiling) const {
    const auto has = [&](Primitive primitive) {
      return std::ranges::count(body.nodes, primitive, &ir::Node::primitive) > 0;
    };
    const auto kernels = std::ranges::count_if(body.nodes, is_kernel);
    int64_t parts = 0;
    for (const ir::Node& node : body.nodes)
      parts += node.primitive == Primitive::Concatenate ? std::ssize(node.inputs) : 0;
    if (kernels + parts > kMostKernelsInLoop) return false;
    if (products_ == Products::Inside) return kernels > 1 && has(Primitive::Matmul);
    // A bias's gradient can then share a launch.
    const bool is_row_of_totals =
        tiling.outputs[0].axis == ir::kNoAxis && body.type(body.outputs[0]).rank() > 0;
    return kernels > 1 || is_row_of_totals || has(Primitive::Concatenate) ||
           has(Primitive::Scatter);
  }

  /// Adds the region's loop to `loops`, or gives the nodes that must leave it.
  std::vector<int> plan(const Region& region, std::vector<TiledLoop>& loops) const {
    std::vector<int> all = kernels_of(region);
    const bool is_wanted = std::ranges::any_of(all, [&](int index) {
      const Primitive primitive = graph_.nodes[index].primitive;
      if (products_ == Products::Inside) return primitive == Primitive::Matmul;
      return primitive != Primitive::Elementwise && primitive != Primitive::Convert;
    });
    if (!is_wanted) return all;
    TiledLoop loop = outline(graph_, cuts_, region, {.takes_view = is_fixed_view});
    if (options_.fuse_epilogues)
      loop.body = compile::fuse_epilogues(loop.body, compile::Epilogues::Basic);
    // An epilogue may leave a reshape last, and only kernels store.
    for (ir::Value& output : loop.body.outputs) {
      if (!is_kernel(*loop.body.producer(output))) output = compile::copy_of(loop.body, output);
    }
    if (options_.fuse_chains) loop.body = compile::fuse_chains(loop.body, fits_chain);
    // Each kernel may be a gather, with two words for its fault.
    const auto words =
        std::ssize(loop.operands) + std::ssize(region.results) + 2 * kMostKernelsInLoop + 2;
    if (!gains(loop.body, loop.tiling) || words > kMostWords) return all;

    const TilePlan plan = choose_rows(loop);
    if (plan.registers > kMostRegistersOfTotals) {
      return largest(all, [&](const ir::Node& node, const compile::Cut& cut) {
        return cut.reduces() ? elements_seen(node.outputs[0]) : 0;
      });
    }
    if (plan.shared_bytes > card_.shared_bytes) {
      return largest(all, [&](const ir::Node& node, const compile::Cut& cut) {
        if (!plan.multiplies) return elements_seen(node.outputs[0]);
        if (node.primitive != Primitive::Matmul) return int64_t{0};
        return elements_seen(cut.reduces() ? node.outputs[0] : node.inputs[1]);
      });
    }
    loop.tiling.blocks = blocks_for(loop.tiling, plan);
    loop.origin = graph_.nodes[all.back()].attributes.origin;
    loops.push_back(std::move(loop));
    return {};
  }

  /// The longest tile that fits, of those that give every multiprocessor work at the traced size.
  TilePlan choose_rows(TiledLoop& loop) const {
    int64_t& rows = loop.tiling.forced_rows;
    const int64_t of_each = compile::size_seen(loop.tiling.extent) / card_.multiprocessors;
    const TilePlan one(loop.body, loop.tiling, 1);
    if (one.multiplies) {
      rows = power_of_two_in(of_each, kRowsOfProducts);
    } else {
      int64_t widest = 1;
      for (size_t value = 0; value < one.sizes.size(); ++value) {
        const bool has_rows = !loop.body.values[value].type.bytes().is_constant();
        if (has_rows) widest = std::max(widest, product(one.sizes[value]));
      }
      rows = std::max<int64_t>(power_of_two_in(of_each / 2 * widest, kElementsInTile) / widest, 1);
    }
    if (options_.tile_rows > 0) rows = std::min(options_.tile_rows, kRowsOfProducts.end);
    for (;; rows /= 2) {
      TilePlan plan(loop.body, loop.tiling, rows);
      const bool is_least = rows <= (plan.multiplies ? kRowsOfProducts.begin : 1);
      if (is_least ||
          plan.shared_bytes <= (plan.multiplies ? card_.shared_bytes : kUsualSharedBytes))
        return plan;
    }
  }

  /// A block takes many tiles if it has weights to load or totals to store.
  Dim blocks_for(const ir::Tiling& tiling, const TilePlan& plan) const {
    int64_t most = kMostBlocks;
    if (plan.multiplies || plan.registers > 0) {
      most = std::min(card_.multiprocessors * (plan.multiplies ? 1 : 4), kMostPartials);
    }
    return max(min(ceil_div(tiling.extent, tiling.forced_rows), most), 1);
  }

  const ir::Graph& graph_;
  Products products_;
  const Card& card_;
  const CompileOptions& options_;
  compile::Cuts cuts_;
};

}  // namespace

ir::Graph fuse_rows(const ir::Graph& graph, Products products, const Card& card,
                    const CompileOptions& options) {
  compile::Rewriter rewriter(graph);
  const auto pass = [&](const ir::Graph& held) { return fuse_rows(held, products, card, options); };
  for (const ir::Node& node : graph.nodes) {
    rewriter.copy(node, pass);
  }
  const ir::Graph nested = std::move(rewriter).finish();
  return RowFuser(nested, products, card, options).run();
}

}  // namespace plait::cuda
