// Sizes that depend on the elements of tensors, such as how many of them a mask picks.
//
// In a trace such a size is a symbol, from where it is computed to the end of the function, the
// branch or the loop's body. Ops and tapes treat it as any other. When that graph is finished, the
// nodes that need the symbol move into a WithSize node.
#pragma once

#include <optional>
#include <string>

#include "core/sizes/polynomial.h"
#include "ir/graph.h"
#include "plait/tensor.h"

namespace plait {

/// The name of the Call that checks what a trace assumed of such a size.
inline constexpr std::string_view kCheckSize = "check_size";

struct RunTimeSize {
  /// The op that gives the size, for messages.
  std::string op;
  /// The caller guarantees it.
  int64_t least = 0;
  /// The value that it nearly always has, if there is one. A trace may then rely on it, and a
  /// run with another value is an error, which `advice` helps to mend.
  std::optional<int64_t> usual;
  std::string advice;
};

/// The value of the integer scalar `value`, as a size. If it is traced and a run breaks what the
/// trace assumed of it, that run throws `TracingError`, or `ValueError` if it has a usual value.
Dim run_time_size(const Tensor& value, RunTimeSize options);

/// As `run_time_size`, for a count that cannot be negative. It is a size wherever `value` can be
/// used, and so also outside the branch or the loop that is being traced.
Dim count_as_size(const Tensor& value, std::string op);

/// Whether `size` is known only while the program runs.
bool is_run_time_size(const Dim& size);

/// What a trace keeps of each such size until its graph is finished.
struct OpenSize {
  Dim symbol;
  ir::Value value = ir::kNoValue;
  /// How many nodes the graph had before the symbol was made.
  size_t first_node = 0;
  RunTimeSize options;
};

/// `graph`, which has its inputs and outputs, with a WithSize node for each of `sizes`. Throws
/// `TracingError` if the shape of an output depends on one.
ir::Graph with_sizes_bound(ir::Graph graph, const std::vector<OpenSize>& sizes);

/// Throws `TracingError` if a function's graph uses such a size outside its WithSize node.
void check_sizes_bound(const ir::Graph& graph);

}  // namespace plait
