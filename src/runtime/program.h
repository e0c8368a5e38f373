// What the compiler makes: a graph to run in order, and a place in memory for each of its values.
#pragma once

#include <memory>
#include <vector>

#include "ir/graph.h"

namespace plait::runtime {

struct Place {
  enum class Kind : uint8_t {
    /// Inputs, constants and views lie where their definition says.
    Given,
    Output,
    /// A buffer of the arena.
    Buffer,
  };
  Kind kind = Kind::Given;
  int index = 0;
};

/// The graph obeys what kernels need, so running it takes no decisions:
/// - every reshape is a view, and the operands of epilogues are contiguous;
/// - each output is the whole of a value that a kernel writes, and no other output is;
/// - an update may be given its input's memory.
struct Program {
  ir::Graph graph;
  /// By value.
  std::vector<Place> places;
  /// The bytes of each buffer, as a formula in the symbols.
  std::vector<Dim> buffers;
  /// By node, the programs of the graphs that it holds.
  std::vector<std::vector<Program>> nested;
  /// The first node that may write over an input. Up to it, a run can be abandoned without a trace.
  int commit = 0;
  /// Nodes whose results keep their buffers, and depend on no inputs but `cached_inputs`. A run
  /// that finds them in the arena from the last one skips them. Nested programs have none.
  std::vector<int> cached_packs;
  std::vector<int> cached_inputs;
  /// A program for small batches is right at any size, but where one of these fails its memory
  /// would grow, and the general one should run.
  std::vector<Condition> conditions;
  std::shared_ptr<const Program> general;
};

}  // namespace plait::runtime
