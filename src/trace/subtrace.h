// The graph of a branch or of a loop's body, and the nodes that such graphs become. A host that
// learns what a body changes only by running it uses these directly.
#pragma once

#include "trace/trace.h"

namespace plait {

/// Trace into it with `run`, as often as needed, before the trace around it goes on.
class Subtrace : public Trace {
 public:
  /// Throws `TypeError` outside a trace, where its graph could become no node.
  Subtrace();
  /// For a graph that will be replayed, which eager code can do too.
  static constexpr struct Anywhere {
  } kAnywhere{};
  explicit Subtrace(Anywhere /*tag*/) : Trace(context()) {}

  /// What `body` gives, with its ops traced into this.
  template <class Body>
  auto run(const Body& body) {
    const ContextScope scope(this);
    return body();
  }

  /// Adds an input for a value that a loop passes to its body.
  Tensor add_parameter(const ir::Type& type, bool weak = false);

  /// Ends the trace. Its graph has an input for each of `inputs`, used or not: a parameter, or a
  /// tensor from outside.
  std::shared_ptr<const ir::Graph> finish(const Tensors& inputs, const Tensors& results);

  const Tensors& parameters() const { return parameters_; }

 private:
  Tensors parameters_;
};

/// `value` as a bool scalar. Throws unless it has one element.
Tensor as_predicate(std::string_view op, const Tensor& value);

/// The results of the branch that `predicate` chooses. What either assigns is assigned.
Tensors bind_cond(const Tensor& predicate, Subtrace& if_true, Tensors true_results,
                  Subtrace& if_false, Tensors false_results);

/// The last state of a loop whose `body` took one parameter for each of `state`.
Tensors bind_while(const Tensor& starts, Tensors state, Subtrace& body, Tensors next,
                   const Tensor& continues);

/// The last state, then the stacked rows. The body's parameters are the state, then the rows.
Tensors bind_scan(const Dim& length, bool reverse, Tensors state, const Tensors& sequences,
                  Subtrace& body, Tensors next, const Tensors& rows);

/// What `body` gives. In a trace that is one Composite node, with `attributes`, whose first inputs
/// are `operands`. The body may only bind primitives that have one output and hold no graph.
Tensors composite(ir::Attributes attributes, Tensors operands,
                  const std::function<Tensors()>& body);

/// A value for `ir::Loop::name` that no scan has had.
uint32_t name_a_scan();

/// The results of `body`, in which the symbol `size` has the value `value`.
Tensors bind_with_size(const Tensor& value, const Dim& size, Subtrace& body, Tensors results);

}  // namespace plait
