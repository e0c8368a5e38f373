// Which values differ from zero, or from an input, only in the rows that a gather picked.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace plait::compile {

/// What is known of a value that elementwise ops made from the gradients of gathers.
struct RowFacts {
  enum class Elsewhere : uint8_t { Zero, Base, Unknown };

  /// The scatters into zeros whose indices name the rows, in order. Empty for any other value.
  std::vector<int> scatters;
  /// What the value holds in the other rows.
  Elsewhere elsewhere = Elsewhere::Unknown;
  /// For `Base`: an input of the graph, or an earlier update of some of its rows.
  ir::Value base = ir::kNoValue;
  /// For `Unknown`: the node that first made it so.
  int spoiled_by = -1;
};

/// By value. It takes 0·x and 0/x to be 0. `graph` must be simplified. Tables with no more rows
/// than were picked in the traced call are left out, since they cost less whole.
std::vector<RowFacts> find_used_rows(const ir::Graph& graph);

/// A scalar.
Array zero_of(DType dtype);

/// Whether the first axis of `value` is that of `result`, which it is broadcast to.
bool spans_rows(const ir::Graph& graph, ir::Value value, ir::Value result);

}  // namespace plait::compile
