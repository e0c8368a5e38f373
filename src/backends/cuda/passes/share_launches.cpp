#include <algorithm>

#include "backends/cuda/passes/passes.h"
#include "compile/aliases.h"
#include "compile/may_throw.h"
#include "compile/rewriter.h"
#include "compile/tile_axes.h"
#include "core/fail.h"

namespace plait::cuda {
namespace {

using ir::Primitive;
using ir::Value;

/// A larger node takes longer than a launch does, and had better free its inputs at once.
constexpr int64_t kMostBytesOfSmall = int64_t{16} << 20;
/// What waits keeps its inputs, and is looked through for each launch.
constexpr int64_t kMostBytesWaiting = int64_t{128} << 20;
constexpr size_t kMostWaiting = 512;
/// A launch has the registers and the shared memory of its greediest task, in all its blocks.
constexpr int64_t kMostSharedBytes = int64_t{32} << 10;

class LaunchSharer {
 public:
  LaunchSharer(const ir::Graph& old, Inputs inputs)
      : old_(old), inputs_(inputs), aliases_(old), rewriter_(old), nodes_(old.nodes.size()) {
    for (size_t i = 0; i < nodes_.size(); ++i) {
      for (const Value input : old.nodes[i].inputs) {
        if (const int source = old.values[input].node; source >= 0)
          nodes_[i].needs.push_back(source);
      }
    }
    order_updates();
  }

  ir::Graph run() && {
    for (int i = 0; i < std::ssize(nodes_); ++i) {
      const ir::Node& node = old_.nodes[i];
      if (measure(i) || (ir::is_view(node.primitive) && !is_ready(i))) {
        waiting_.push_back(i);
        bytes_waiting_ += nodes_[i].bytes;
        if (waiting_.size() > kMostWaiting || bytes_waiting_ > kMostBytesWaiting) launch_ready();
        continue;
      }
      // These act on the host, or hold nodes that may, so they keep their place among the errors.
      const bool is_barrier =
          node.primitive == Primitive::Effect || node.primitive == Primitive::Call ||
          (!node.attributes.graphs.empty() && node.primitive != Primitive::Tiled);
      const auto may_throw = [&](int index) { return nodes_[index].may_throw; };
      while (is_barrier
                 ? !waiting_.empty()
                 : !is_ready(i) || (may_throw(i) && std::ranges::any_of(waiting_, may_throw)))
        launch_ready();
      emit(i, false);
    }
    while (!waiting_.empty()) launch_ready();
    return std::move(rewriter_).finish();
  }

 private:
  struct Entry {
    /// The nodes that must come before it.
    std::vector<int> needs;
    bool may_throw = false;
    bool writes_variable = false;
    /// Whether it copies a value onto itself, which the runtime skips.
    bool does_nothing = false;
    bool is_done = false;
    int words = 0;
    int64_t bytes = 0;
  };

  /// An update is written after all reads of the old value, and a variable after all that can fail.
  void order_updates() {
    const bool is_outermost = inputs_ == Inputs::Contiguous;
    std::vector<std::vector<int>> readers(old_.values.size());
    const std::vector<bool> throws = compile::find_throwing_nodes(old_);
    for (int i = 0; i < std::ssize(nodes_); ++i) {
      const ir::Node& node = old_.nodes[i];
      for (const Value input : node.inputs) {
        if (!ir::is_view(node.primitive)) readers[aliases_.root(input)].push_back(i);
      }
      nodes_[i].may_throw = throws[i];
      throwing_left_ += throws[i] ? 1 : 0;
    }
    for (const ir::Graph::Update& update : old_.updates) {
      const Value replaced = old_.inputs[update.input];
      const int writer = old_.values[aliases_.root(old_.outputs[update.output])].node;
      const ir::Node& node = old_.nodes[writer];
      Entry& entry = nodes_[writer];
      entry.writes_variable = is_outermost;
      entry.does_nothing = node.primitive == Primitive::Convert && node.inputs[0] == replaced;
      std::ranges::copy_if(readers[replaced], std::back_inserter(entry.needs),
                           [&](int reader) { return reader < writer; });
    }
  }

  /// Tells whether the node can share a launch.
  bool measure(int index) {
    const ir::Node& node = old_.nodes[index];
    Entry& entry = nodes_[index];
    const std::optional<Task> task =
        entry.does_nothing ? std::nullopt : task_of(old_, node, inputs_);
    if (!task || task->shared_bytes > kMostSharedBytes || task->words() > kMostWords ||
        std::ranges::count(task->headers, "tile_product") > 0) {
      return false;
    }
    // Of a table, only the rows that are picked count.
    const bool has_table =
        node.primitive == Primitive::Gather || node.primitive == Primitive::Scatter;
    int64_t bytes =
        node.primitive == Primitive::Scatter ? 0 : compile::bytes_seen(old_.type(node.outputs[0]));
    for (size_t i = has_table ? 1 : 0; i < node.inputs.size(); ++i) {
      const auto& tiling = node.attributes.tiling;
      if (tiling && tiling->input_axes[i] == ir::kNoAxis) continue;
      bytes = std::max(bytes, compile::bytes_seen(old_.type(node.inputs[i])));
    }
    if (bytes > kMostBytesOfSmall) return false;
    entry.words = task->words();
    entry.bytes = bytes;
    return true;
  }

  bool is_ready(int index) const {
    const Entry& entry = nodes_[index];
    return (!entry.writes_variable || throwing_left_ == 0) &&
           std::ranges::all_of(entry.needs, [&](int need) { return nodes_[need].is_done; });
  }

  void emit(int index, bool shares_launch) {
    const ir::Node& node = old_.nodes[index];
    ir::Attributes with = compile::with_nested(node.attributes, [](const ir::Graph& held) {
      return share_launches(held, Inputs::Strided);
    });
    with.shares_launch = shares_launch;
    rewriter_.copy(node, rewriter_[node.inputs], std::move(with));
    nodes_[index].is_done = true;
    throwing_left_ -= nodes_[index].may_throw ? 1 : 0;
    bytes_waiting_ -= nodes_[index].bytes;
  }

  /// Emits one launch, and then the views of its results. The first that waits is always ready.
  void launch_ready() {
    std::vector<int> launch;
    int words = 0;
    for (const int index : waiting_) {
      const int own = nodes_[index].words;
      if (own == 0 || words + own > kMostWords || !is_ready(index)) continue;
      launch.push_back(index);
      words += own;
    }
    for (const int index : launch) emit(index, index != launch[0]);
    for (const int index : waiting_) {
      if (nodes_[index].words == 0 && is_ready(index)) emit(index, false);
    }
    if (std::erase_if(waiting_, [&](int index) { return nodes_[index].is_done; }) == 0) {
      fail<InternalError>("no node of a GPU's program is ready to run.");
    }
  }

  const ir::Graph& old_;
  Inputs inputs_;
  const compile::Aliases aliases_;
  compile::Rewriter rewriter_;
  std::vector<Entry> nodes_;
  std::vector<int> waiting_;
  int64_t bytes_waiting_ = 0;
  int throwing_left_ = 0;
};

}  // namespace

ir::Graph copy_filled_tables(const ir::Graph& graph) {
  compile::Rewriter rewriter(graph);
  for (const ir::Node& node : graph.nodes) {
    std::vector<Value> inputs = rewriter[node.inputs];
    if (node.primitive == Primitive::Scatter && compile::is_strided(graph, node.inputs[0])) {
      inputs[0] = compile::copy_of(rewriter.graph(), inputs[0]);
    }
    rewriter.copy(node, std::move(inputs),
                  compile::with_nested(node.attributes, copy_filled_tables));
  }
  return std::move(rewriter).finish();
}

ir::Graph share_launches(const ir::Graph& graph, Inputs inputs) {
  return LaunchSharer(graph, inputs).run();
}

}  // namespace plait::cuda
