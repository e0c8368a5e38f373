#include <algorithm>
#include <map>

#include "compile/aliases.h"
#include "compile/passes.h"

namespace plait::compile {
namespace {

using ir::Value;
using runtime::Place;

/// Hands out buffers whose sizes are formulas, reusing those that provably suit. Proofs are slow,
/// so each is made once for a pair of sizes, however many buffers have them.
class BufferPool {
 public:
  explicit BufferPool(std::vector<Dim>& buffers) : buffers_(buffers) {}

  int take(const Dim& bytes) {
    const size_t wanted = kind_of(bytes);
    const std::optional<size_t> found = kinds_[wanted].free.empty() ? stand_in_for(wanted) : wanted;
    if (!found) return take_new(bytes);
    const int index = kinds_[*found].free.back().index;
    kinds_[*found].free.pop_back();
    if (*found != wanted && fit_of(*found, wanted) == Fit::Grows) buffers_[index] = bytes;
    return index;
  }

  int take_new(const Dim& bytes) {
    buffers_.push_back(bytes);
    return static_cast<int>(buffers_.size()) - 1;
  }

  void give_back(int index) {
    const size_t kind = kind_of(buffers_[index]);
    kinds_[kind].free.push_back({index, ++clock_});
  }

 private:
  enum class Fit : uint8_t { No, Holds, Grows };

  struct Free {
    int index = 0;
    int since = 0;
  };

  /// The buffers of one size.
  struct Kind {
    Dim bytes;
    /// The most recently freed is last, and the likeliest to be in cache.
    std::vector<Free> free;
    std::map<size_t, Fit> fits;
  };

  size_t kind_of(const Dim& bytes) {
    const auto has_size = [&](const Kind& kind) { return identical(kind.bytes, bytes); };
    const size_t found = std::ranges::find_if(kinds_, has_size) - kinds_.begin();
    if (found == kinds_.size()) kinds_.push_back({bytes});
    return found;
  }

  Fit fit_of(size_t kind, size_t wanted) {
    const auto [entry, is_new] = kinds_[kind].fits.try_emplace(wanted, Fit::No);
    const Dim& size = kinds_[kind].bytes;
    const Dim& bytes = kinds_[wanted].bytes;
    if (!is_new) return entry->second;
    if (proven(size <= bytes)) return entry->second = Fit::Grows;
    // A small value must not tie up a large buffer that a large value will soon want.
    if (proven(size >= bytes) && proven(size <= bytes * 4)) entry->second = Fit::Holds;
    return entry->second;
  }

  std::optional<size_t> stand_in_for(size_t wanted) {
    std::optional<size_t> best;
    int newest = 0;
    for (size_t kind = 0; kind < kinds_.size(); ++kind) {
      const std::vector<Free>& free = kinds_[kind].free;
      if (free.empty() || free.back().since < newest || fit_of(kind, wanted) == Fit::No) continue;
      best = kind;
      newest = free.back().since;
    }
    return best;
  }

  std::vector<Dim>& buffers_;
  std::vector<Kind> kinds_;
  int clock_ = 0;
};

void place_temporaries(runtime::Program& program, const Aliases& aliases, bool reuse) {
  const ir::Graph& graph = program.graph;
  std::vector<Place>& places = program.places;
  BufferPool device_pool(program.buffers);
  BufferPool host_pool(program.host_buffers);
  const auto pool_of = [&](Value value) -> BufferPool& {
    return graph.on_host(value) ? host_pool : device_pool;
  };
  std::vector<bool> holds_buffer(graph.values.size());
  for (int end = 0; end < std::ssize(graph.nodes);) {
    // Nodes that share a launch run at once, so none can have memory that another is using.
    const std::span<const ir::Node> launch = runtime::launch_at(graph, end);
    end += static_cast<int>(launch.size());
    if (ir::is_view(launch[0].primitive) || launch[0].primitive == ir::Primitive::Constant)
      continue;
    const auto ends_here = [&](Value value) {
      return reuse && holds_buffer[aliases.root(value)] && aliases.last_read(value) < end;
    };
    const auto has_one_reader = [&](Value value) {
      return std::ranges::count_if(
                 launch, [&](const ir::Node& node) { return aliases.reads(node, value); }) == 1;
    };
    const auto place = [&](const ir::Node& node, Value output) {
      const auto donor = std::find_if(node.inputs.begin(), node.inputs.end(), [&](Value input) {
        return ends_here(input) && graph.on_host(input) == graph.on_host(output) &&
               aliases.can_overwrite(output, input) && has_one_reader(input);
      });
      if (donor != node.inputs.end()) {
        places[output] = places[aliases.root(*donor)];
        holds_buffer[aliases.root(*donor)] = false;
      } else {
        places[output] = {graph.on_host(output) ? Place::Kind::HostBuffer : Place::Kind::Buffer,
                          pool_of(output).take(graph.type(output).bytes())};
      }
      holds_buffer[output] = true;
    };
    const auto release = [&](Value value) {
      if (!ends_here(value)) return;
      pool_of(value).give_back(places[aliases.root(value)].index);
      holds_buffer[aliases.root(value)] = false;
    };
    for (const ir::Node& node : launch) {
      for (const Value output : node.outputs) {
        if (places[output].kind == Place::Kind::Given) place(node, output);
      }
    }
    for (const ir::Node& node : launch) {
      std::ranges::for_each(node.inputs, release);
      std::ranges::for_each(node.outputs, release);
    }
  }
}

}  // namespace

runtime::Program plan_memory(ir::Graph graph, bool reuse) {
  runtime::Program program{std::move(graph)};
  const ir::Graph& planned = program.graph;
  const Aliases aliases(planned);
  program.places.resize(planned.values.size());
  for (int i = 0; i < std::ssize(planned.outputs); ++i) {
    program.places[aliases.root(planned.outputs[i])] = {Place::Kind::Output, i};
  }
  int derived = 0;
  for (const ir::Node& node : planned.nodes) {
    if (!runtime::is_derived(node)) continue;
    for (const Value output : node.outputs)
      program.places[output] = {Place::Kind::Derived, derived++};
  }
  place_temporaries(program, aliases, reuse);

  program.commit = static_cast<int>(planned.nodes.size());
  for (const ir::Graph::Update& update : planned.updates) {
    const Value root = aliases.root(planned.outputs[update.output]);
    program.commit = std::min(program.commit, planned.values[root].node);
    while (planned.nodes[program.commit].attributes.shares_launch) --program.commit;
  }
  for (const ir::Node& node : planned.nodes) {
    auto& programs = program.nested.emplace_back();
    if (node.attributes.is_generated_loop()) continue;
    for (const auto& nested : node.attributes.graphs)
      programs.push_back(plan_memory(*nested, reuse));
  }
  return program;
}

}  // namespace plait::compile
