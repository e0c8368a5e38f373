#include "runtime/footprint.h"

#include <algorithm>
#include <numeric>

#include "core/fail.h"
#include "plait/system.h"
#include "runtime/evaluate.h"
#include "runtime/operation.h"

namespace plait::runtime {
namespace {

using ir::Primitive;

/// Follows `interpret` step by step, with a count in place of each allocation.
class Rehearsal {
 public:
  struct Held {
    Layout layout;
    /// Takes its bytes off the count when the last view of them goes.
    std::shared_ptr<void> memory;
  };
  using Values = std::vector<Held>;

  explicit Rehearsal(const Bindings& sizes) : sizes_(sizes) {}

  int64_t peak() const { return peak_; }

  Values run(const ir::Graph& graph, std::span<const Held> inputs) {
    Values values(graph.values.size());
    std::vector<int> uses = graph.count_uses();
    const auto take = [&](const std::vector<ir::Value>& wanted) {
      Values taken;
      taken.reserve(wanted.size());
      for (const ir::Value value : wanted) {
        taken.push_back(--uses[value] == 0 ? std::move(values[value]) : values[value]);
      }
      return taken;
    };
    for (size_t i = 0; i < inputs.size(); ++i) values[graph.inputs[i]] = inputs[i];
    for (const ir::Node& node : graph.nodes) {
      Values results = run_node(graph, node, take(node.inputs));
      for (size_t i = 0; i < results.size(); ++i) {
        if (uses[node.outputs[i]] > 0) values[node.outputs[i]] = std::move(results[i]);
      }
    }
    return take(graph.outputs);
  }

 private:
  std::shared_ptr<void> allocate(int64_t bytes) {
    peak_ = std::max(peak_, live_ = checked_add(live_, bytes));
    return {nullptr, [this, bytes](void*) { live_ -= bytes; }};
  }

  Held allocate(const ir::Type& type) {
    const Layout layout = Layout::contiguous(type.dtype, sizes_(type.shape));
    return {layout, allocate(layout.bytes())};
  }

  Values run_node(const ir::Graph& graph, const ir::Node& node, const Values& inputs) {
    const ir::Attributes& with = node.attributes;
    if (!with.graphs.empty()) return run_nested(graph, node, inputs);
    if (node.primitive == Primitive::Constant) return {{with.constant->layout()}};
    if (ir::is_view(node.primitive)) {
      const auto view = view_of(node.primitive, with, sizes_, inputs[0].layout);
      return {view ? Held{view->layout, inputs[0].memory} : allocate(graph.type(node.outputs[0]))};
    }
    const Held result = allocate(graph.type(node.outputs[0]));
    std::vector<Layout> layouts;
    for (const Held& input : inputs) layouts.push_back(input.layout);
    const int64_t scratch =
        prepare_kernel(node.primitive, with, sizes_, layouts, result.layout, thread_count())
            .scratch_bytes;
    if (scratch > kStackScratchBytes) allocate(scratch);
    return {result};
  }

  Values run_nested(const ir::Graph& graph, const ir::Node& node, const Values& inputs) {
    const ir::Attributes& with = node.attributes;
    if (node.primitive == Primitive::Cond) {
      run(*with.graphs[1], std::span(inputs).subspan(1));
      return run(*with.graphs[0], std::span(inputs).subspan(1));
    }
    // A loop holds its results, and so the last turn's state, while a turn runs.
    Values results;
    for (const ir::Value output : node.outputs) results.push_back(allocate(graph.type(output)));
    if (node.primitive == Primitive::WithSize) return results;
    Values given(inputs.begin(), inputs.begin() + std::ssize(with.graphs[0]->inputs));
    std::copy_n(results.begin(), with.loop.state, given.begin());
    for (int i = with.loop.state; i < with.loop.state + with.loop.sequences; ++i) {
      given[i].layout = row_of(given[i].layout);
    }
    run(*with.graphs[0], given);
    return results;
  }

  const Bindings& sizes_;
  int64_t live_ = 0;
  int64_t peak_ = 0;
};

}  // namespace

int64_t peak_of_interpreting(const ir::Graph& graph, const Bindings& sizes,
                             std::span<const Layout> inputs) {
  Rehearsal rehearsal(sizes);
  Rehearsal::Values given;
  for (const Layout& layout : inputs) given.push_back({layout});
  rehearsal.run(graph, given);
  return rehearsal.peak();
}

std::vector<int64_t> buffers_in_use(const Program& program, const Bindings& sizes) {
  const ir::Graph& graph = program.graph;
  const auto count = static_cast<int>(graph.nodes.size());
  std::vector<int> last_use(graph.values.size());
  for (int i = count - 1; i >= 0; --i) {
    const ir::Node& node = graph.nodes[i];
    const int until = ir::is_view(node.primitive) ? last_use[node.outputs[0]] : i;
    for (const ir::Value input : node.inputs) last_use[input] = std::max(last_use[input], until);
  }
  // A result may take over the buffer of an operand, so each buffer is counted from where its last
  // value left off.
  std::vector<int64_t> changes(count + 1);
  std::vector<int> free_from(program.buffers.size());
  for (int i = 0; i < count; ++i) {
    for (const ir::Value output : graph.nodes[i].outputs) {
      const auto [kind, buffer] = program.places[output];
      if (kind != Place::Kind::Buffer) continue;
      const int first = std::max(i, free_from[buffer]);
      free_from[buffer] = std::max(first, std::max(i, last_use[output]) + 1);
      changes[first] += sizes(graph.type(output).bytes());
      changes[free_from[buffer]] -= sizes(graph.type(output).bytes());
    }
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  changes.pop_back();
  return changes;
}

}  // namespace plait::runtime
