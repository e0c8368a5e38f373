#include <algorithm>

#include "compile/aliases.h"
#include "compile/passes.h"

namespace plait::compile {
namespace {

using ir::Value;
using runtime::Place;

/// Hands out buffers whose sizes are formulas, reusing those that provably suit.
class BufferPool {
 public:
  explicit BufferPool(std::vector<Dim>& buffers) : buffers_(buffers) {}

  int take(const Dim& bytes) {
    // The most recently freed buffer is the likeliest to be in cache.
    auto found = std::find_if(free_.rbegin(), free_.rend(),
                              [&](int i) { return identical(buffers_[i], bytes); });
    if (found == free_.rend()) {
      // A small value must not tie up a large buffer that a large value will soon want.
      found = std::find_if(free_.rbegin(), free_.rend(), [&](int i) {
        const Dim& size = buffers_[i];
        return proven(size <= bytes) || (proven(size >= bytes) && proven(size <= bytes * 4));
      });
    }
    if (found == free_.rend()) {
      buffers_.push_back(bytes);
      return static_cast<int>(buffers_.size()) - 1;
    }
    const int index = *found;
    free_.erase(std::next(found).base());
    if (proven(buffers_[index] <= bytes)) buffers_[index] = bytes;
    return index;
  }

  void give_back(int index) { free_.push_back(index); }

 private:
  std::vector<Dim>& buffers_;
  std::vector<int> free_;
};

void place_temporaries(runtime::Program& program, const Aliases& aliases, bool reuse) {
  const ir::Graph& graph = program.graph;
  std::vector<Place>& places = program.places;
  BufferPool pool(program.buffers);
  std::vector<bool> holds_buffer(graph.values.size());
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    const ir::Node& node = graph.nodes[i];
    if (ir::is_view(node.primitive) || node.primitive == ir::Primitive::Constant) continue;
    const auto ends_here = [&](Value value) {
      return reuse && holds_buffer[aliases.root(value)] && aliases.last_read(value) <= i;
    };
    for (const Value output : node.outputs) {
      if (places[output].kind == Place::Kind::Output) continue;
      const auto donor = std::find_if(node.inputs.begin(), node.inputs.end(), [&](Value input) {
        return ends_here(input) && aliases.can_overwrite(node, input);
      });
      if (donor != node.inputs.end()) {
        places[output] = places[aliases.root(*donor)];
        holds_buffer[aliases.root(*donor)] = false;
      } else {
        places[output] = {Place::Kind::Buffer, pool.take(graph.type(output).bytes())};
      }
      holds_buffer[output] = true;
    }
    for (const auto* values : {&node.inputs, &node.outputs}) {
      for (const Value value : *values) {
        if (!ends_here(value)) continue;
        pool.give_back(places[aliases.root(value)].index);
        holds_buffer[aliases.root(value)] = false;
      }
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
  place_temporaries(program, aliases, reuse);

  program.commit = static_cast<int>(planned.nodes.size());
  for (const ir::Graph::Update& update : planned.updates) {
    const Value root = aliases.root(planned.outputs[update.output]);
    program.commit = std::min(program.commit, planned.values[root].node);
  }
  for (const ir::Node& node : planned.nodes) {
    auto& programs = program.nested.emplace_back();
    for (const auto& nested : node.attributes.graphs)
      programs.push_back(plan_memory(*nested, reuse));
  }
  return program;
}

}  // namespace plait::compile
