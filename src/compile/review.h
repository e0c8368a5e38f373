// What in a traced graph would mislead a benchmark, or is probably a mistake.
#pragma once

#include <string>
#include <vector>

#include "ir/work.h"

namespace plait::compile {

struct Amount {
  int64_t operations = 0;
  double flops = 0;
};

/// An elementwise op that pairs each row of the batch with every other.
struct Crossing {
  std::string op;
  ir::Origin origin;
  /// The operands and the result, as text.
  std::string first;
  std::string second;
  std::string result;
};

/// A table that is rewritten whole although a gather uses few of its rows.
struct DenseUpdate {
  /// Of the gather.
  ir::Origin origin;
  int64_t rows = 0;
  int64_t rows_used = 0;
  /// The op that changes the other rows; empty if none does.
  std::string cause;
};

struct Review {
  /// What some result or variable needs.
  Amount kept;
  Amount dropped;
  /// What ran while the function was traced, because its operands were constants.
  Amount folded;
  /// Whether there are results, and none depends on an argument or a variable.
  bool is_constant = false;
  std::vector<Crossing> crossings;
  std::vector<DenseUpdate> dense_updates;
  /// The tensors from outside that the graph holds.
  int64_t constant_bytes = 0;

  // For a GPU, in words. `review_placement` fills them.
  /// Those that the device has no kernel for.
  std::vector<std::string> host_nodes;
  std::vector<std::string> transfers;
  /// Sizes, Python's numbers and arithmetic on them, which kernels take as arguments.
  int64_t host_scalars = 0;
};

/// Fills all but `folded` and the placement. Flops are those at `sizes`. `restricts_updates` tells
/// whether that pass will run.
Review review(const ir::Graph& graph, const Bindings& sizes, bool restricts_updates);

/// For a graph that `place` has made.
void review_placement(const ir::Graph& placed, Review& review);

}  // namespace plait::compile
