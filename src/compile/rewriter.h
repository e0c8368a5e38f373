// Builds a new graph from an old one, node by node. Passes never edit a graph in place.
#pragma once

#include <functional>

#include "ir/graph.h"

namespace plait::compile {

using Pass = std::function<ir::Graph(const ir::Graph&)>;

class Rewriter {
 public:
  /// The new graph starts with the old one's inputs.
  explicit Rewriter(const ir::Graph& old);

  ir::Graph& graph() { return graph_; }
  const ir::Graph& graph() const { return graph_; }

  bool has(ir::Value old) const { return mapped_[old] != ir::kNoValue; }
  /// What stands for an old value in the new graph.
  ir::Value operator[](ir::Value old) const { return mapped_[old]; }
  std::vector<ir::Value> operator[](const std::vector<ir::Value>& old) const;
  void map(ir::Value old, ir::Value value) { mapped_[old] = value; }

  /// Adds an old node with other inputs and attributes but the same output types, and maps those.
  void copy(const ir::Node& node, std::vector<ir::Value> inputs, ir::Attributes attributes);
  void copy(const ir::Node& node) { copy(node, (*this)[node.inputs], node.attributes); }
  /// The same, with `pass` applied to the graphs that it holds, as by `with_nested`.
  void copy(const ir::Node& node, const Pass& pass);

  /// The new graph, with the old one's outputs.
  ir::Graph finish() &&;

 private:
  const ir::Graph& old_;
  ir::Graph graph_;
  std::vector<ir::Value> mapped_;
};

/// `attributes`, with `pass` applied to each graph in them that is not final.
ir::Attributes with_nested(ir::Attributes attributes, const Pass& pass);

/// `graph` without the nodes that no output depends on.
ir::Graph without_dead_nodes(ir::Graph graph);

/// Adds a node that makes a contiguous copy of `value`, where that lies.
ir::Value copy_of(ir::Graph& graph, ir::Value value);

/// `value`, or a new reshape of it if it has another shape.
ir::Value reshaped(ir::Graph& graph, ir::Value value, const Shape& shape);

/// The node that computes `value`, if it is a `primitive`. Adding a node invalidates it.
const ir::Node* made_by(const ir::Graph& graph, ir::Value value, ir::Primitive primitive);

/// What `value` is a view of, or else itself.
ir::Value base_of(const ir::Graph& graph, ir::Value value);

/// Adds to `graph` the views that lead in `old` from the base of `value` to it, starting at `base`.
ir::Value with_views_of(const ir::Graph& old, ir::Value value, ir::Graph& graph, ir::Value base);

/// Whether it is a view that a kernel which needs contiguous memory would have to copy.
bool is_strided(const ir::Graph& graph, ir::Value value);

/// What `value` is, if it is a constant of one element.
std::optional<double> number_of(const ir::Graph& graph, ir::Value value);

/// Whether `row`, broadcast to `shape`, gives one element to each of its last `columns`.
bool is_row_of(const Shape& row, const Shape& shape, const Dim& columns);

/// Whether the shapes differ only in axes of size 1.
bool same_but_for_ones(const Shape& a, const Shape& b);

}  // namespace plait::compile
