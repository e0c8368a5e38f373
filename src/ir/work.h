// How much arithmetic a node does, and how much memory it touches.
#pragma once

#include <optional>
#include <span>

#include "core/sizes/polynomial.h"
#include "ir/graph.h"

namespace plait::ir {

struct Work {
  /// Floating-point operations. A multiply-add is two, and any elementwise function one.
  double flops = 0;
  /// Read and written, each element once.
  double bytes = 0;
  /// Those of the bytes that a gather picks from its table.
  double gathered = 0;

  Work& operator+=(const Work& other) {
    flops += other.flops;
    bytes += other.bytes;
    gathered += other.gathered;
    return *this;
  }
};

/// Empty unless the node multiplies matrices.
std::optional<ProductSizes> product_sizes(const Graph& graph, const Node& node);

/// The bytes of its elements, with those that a broadcast repeats counted once.
double distinct_bytes(const Layout& layout);

/// For a node that holds graphs, only the bytes of its own operands, other than the tables that a
/// fused loop gathers from.
Work work_of(Primitive primitive, const Attributes& attributes, std::span<const Layout> inputs,
             std::span<const Layout> outputs);

/// The flops of a node, with each graph that it holds counted once.
double flops_of(const Graph& graph, const Node& node, const Bindings& sizes);

}  // namespace plait::ir
