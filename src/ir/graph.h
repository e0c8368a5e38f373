// A pure dataflow graph. Variables enter as inputs, and their new values leave as outputs.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ir/primitive.h"

namespace plait::ir {

/// An index into `Graph::values`.
using Value = int32_t;
inline constexpr Value kNoValue = -1;

struct Node {
  Primitive primitive{};
  std::vector<Value> inputs;
  std::vector<Value> outputs;
  Attributes attributes;

  bool is(Opcode opcode) const {
    return primitive == Primitive::Elementwise && attributes.opcode == opcode;
  }
  bool is(const NativeOp& op) const { return attributes.native == &op; }
  bool is_pointwise() const {
    return primitive == Primitive::Elementwise || primitive == Primitive::Convert;
  }
  bool is_loop() const { return primitive == Primitive::While || primitive == Primitive::Scan; }
};

struct Graph {
  struct Definition {
    Type type;
    /// The index of the node that computes it; -1 for an input.
    int node = -1;
    /// In a graph for a GPU, whether it lies on the host instead. See `compile::place`.
    bool on_host = false;
  };

  /// An output that replaces an input, and so may be written over it.
  struct Update {
    int output = 0;
    int input = 0;
    bool is_optimizer_state = false;
  };

  std::vector<Definition> values;
  /// Each comes after the nodes that compute its inputs.
  std::vector<Node> nodes;
  std::vector<Value> inputs;
  std::vector<Value> outputs;
  std::vector<Update> updates;
  /// How many of the inputs, at the front, are a call's arguments. The rest are state.
  int arguments = 0;
  /// How many, at the back, are variables.
  int variables = 0;

  const Type& type(Value value) const { return values[value].type; }
  std::vector<Type> types(const std::vector<Value>& of) const;
  bool on_host(Value value) const { return values[value].on_host; }
  /// Null for an input.
  const Node* producer(Value value) const {
    return values[value].node < 0 ? nullptr : &nodes[values[value].node];
  }

  Value add_input(Type type, bool on_host = false);
  /// Appends a node whose output types its shape rule gives. The reference lasts until the next.
  const Node& add_node(Primitive primitive, std::vector<Value> operands, Attributes attributes);
  /// As above, for a caller that has applied the shape rule already.
  const Node& add_node(Primitive primitive, std::vector<Value> operands, Attributes attributes,
                       std::vector<Type> types);
  /// `add_node` for a primitive with one output.
  Value add(Primitive primitive, std::vector<Value> operands, Attributes attributes = {}) {
    return add_node(primitive, std::move(operands), std::move(attributes)).outputs.front();
  }
  Value add_constant(Array array);

  std::vector<Type> infer(Primitive primitive, const std::vector<Value>& operands,
                          const Attributes& attributes) const;
  std::vector<AxisLink> links(const Node& node) const;
  /// For each value, how many node inputs and graph outputs it is.
  std::vector<int> count_uses() const;
  /// For each value, whether one of `roots` is it or depends on it.
  std::vector<bool> find_live(const std::vector<Value>& roots) const;
};

/// `graph` with `change` applied to every size in it, and in the graphs it holds.
Graph map_sizes(Graph graph, const std::function<Dim(const Dim&)>& change);

/// Whether the graphs are the same, node for node. Those whose nodes hold graphs never are.
bool same_graph(const Graph& a, const Graph& b);

/// Throws `InternalError` unless values are defined before use and every type is what the shape
/// rule gives.
void verify(const Graph& graph);

std::string to_string(const Graph& graph);
/// The primitive and its attributes, without the graphs it holds: "Reduce sum axes=(0,)".
std::string describe(const Node& node);

}  // namespace plait::ir
