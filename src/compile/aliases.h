// Which values share memory, and how long each piece of memory is needed.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace plait::compile {

class Aliases {
 public:
  explicit Aliases(const ir::Graph& graph);

  /// The input, constant or kernel result that `value` is a view of, or is.
  ir::Value root(ir::Value value) const { return roots_[value]; }
  /// Whether `value` is all of its root, in the same order.
  bool is_all_of_root(ir::Value value) const { return all_of_root_[value]; }
  bool is_computed(ir::Value value) const { return computed_[root(value)]; }
  /// The last kernel that reads the root of `value`; the number of nodes if it is an output; -1 if
  /// nothing does.
  int last_read(ir::Value value) const { return last_reads_[root(value)]; }
  /// Whether the node takes any view of the root of `value`.
  bool reads(const ir::Node& node, ir::Value value) const;

  /// Whether the node that computes `result` uses each element of `memory`, if at all, only for the
  /// same element of that, which can therefore take the memory.
  bool can_overwrite(ir::Value result, ir::Value memory) const;

 private:
  const ir::Graph& graph_;
  std::vector<ir::Value> roots_;
  std::vector<bool> all_of_root_;
  std::vector<bool> computed_;
  std::vector<int> last_reads_;
};

}  // namespace plait::compile
