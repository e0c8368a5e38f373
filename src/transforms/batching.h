// Runs the graph of one example on a batch of them, by binding each primitive with one more axis.
#pragma once

#include <span>

#include "ir/graph.h"
#include "plait/tensor.h"

namespace plait::batching {

/// A value of the graph: one for each example along a new first axis, or one that they all share.
struct Batched {
  Tensor tensor;
  bool has_axis = false;
};
using Values = std::vector<Batched>;

/// It binds ordinary ops, so it works eagerly and in a trace, and tapes see what it does. The graph
/// must have no effect but those that a gradient has replayed, which do nothing.
class Batcher {
 public:
  explicit Batcher(Dim size) : size_(std::move(size)) {}

  Values run(const ir::Graph& graph, std::span<const Batched> inputs) const;
  /// The tensor with a batch axis, which is a broadcast if it has none.
  Tensor with_axis(const Batched& x) const;

 private:
  Values run_node(const ir::Graph& graph, const ir::Node& node, const Values& in) const;
  Tensors with_axis(const Values& values) const;
  /// Each value with a batch axis where `like` has one.
  Tensors with_axes_of(const Values& values, std::span<const Batched> like) const;

  // The batch axis and the one after it, as one axis and as two again.
  Tensor merged(const Batched& x) const;
  Tensor unmerged(const Tensor& x, const Shape& example) const;

  Tensor gather(const ir::Attributes& with, const Batched& table, const Batched& indices) const;
  Tensor multiply(const ir::Attributes& with, const Batched& a, const Batched& b) const;
  Tensor slide(const ir::Node& node, const Values& in, const Shape& out) const;

  // The rules of nodes that hold a graph or a callee are in batching_nested.cpp.
  Values cond(const ir::Node& node, const Values& in) const;
  Values while_loop(const ir::Node& node, const Values& in) const;
  Values scan(const ir::Node& node, const Values& in) const;
  Values with_size(const ir::Graph& graph, const ir::Node& node, const Values& in) const;
  Values composite(const ir::Graph& graph, const ir::Node& node, const Values& in) const;
  Values call(const ir::Graph& graph, const ir::Node& node, const Values& in) const;
  /// A loop over the examples, for a node that has no better rule.
  Values one_by_one(const ir::Graph& graph, const ir::Node& node, const Values& in) const;

  Dim size_;
};

Values marked(const Tensors& tensors, bool has_axis);
Tensors tensors_of(std::span<const Batched> values);

}  // namespace plait::batching
