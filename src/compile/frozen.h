// Finds the frozen values of a function's graph: those that follow from constants and from
// variables that it does not assign, and so are the same from call to call.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace plait::compile {

class Frozen {
 public:
  explicit Frozen(const ir::Graph& graph);
  /// Those of the body of a While or a Scan, which is a node of `outer`'s graph.
  Frozen(const ir::Node& loop, const Frozen& outer);

  bool operator()(ir::Value value) const { return source(value) != ir::kNoValue; }
  /// The largest variable or constant that a frozen value comes from.
  ir::Value source(ir::Value value) const { return sources_[value]; }
  /// Whether a frozen value is worth its memory. The float form of a quantised weight is not.
  bool is_worth_keeping(ir::Value value) const;
  /// Whether it follows from an argument or a dataset.
  bool depends_on_data(ir::Value value) const { return depends_on_data_[value]; }

 private:
  int64_t bytes_of(ir::Value value) const { return *graph_.type(value).bytes().constant(); }
  void add_nodes();
  void add(const ir::Node& node);

  const ir::Graph& graph_;
  std::vector<ir::Value> sources_;
  std::vector<bool> depends_on_data_;
};

/// Whether a kept copy of `bytes` is modest beside what it is made from.
constexpr bool is_modest_copy(int64_t bytes, int64_t source_bytes) {
  return bytes <= 2 * source_bytes + (int64_t{1} << 20);
}

}  // namespace plait::compile
