// Knows which float32 values hold only numbers that a 16-bit float has too.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace plait::cpu {

constexpr Opcode rounding_to(DType half) {
  return half == DType::BFloat16 ? Opcode::RoundBFloat16 : Opcode::RoundFloat16;
}

class Roundings {
 public:
  /// `graph` may go on growing.
  explicit Roundings(const ir::Graph& graph) : graph_(graph) {}
  /// For the body of a While or a Scan, which is a node of `outer`'s graph.
  Roundings(const ir::Node& loop, Roundings& outer);

  bool fits(ir::Value value, DType half);

 private:
  /// A bit for each of the two dtypes.
  unsigned dtypes_of(ir::Value value);
  /// All earlier values are known.
  unsigned infer(ir::Value value);

  const ir::Graph& graph_;
  /// By value.
  std::vector<unsigned> dtypes_;
  /// By input, what is known of it from outside.
  std::vector<unsigned> given_;
};

}  // namespace plait::cpu
