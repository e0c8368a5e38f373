// A graph under construction, and the per-thread context that says whether there is one.
#pragma once

#include <unordered_map>
#include <utility>

#include "ir/graph.h"
#include "plait/variable.h"
#include "trace/tape.h"

namespace plait {

class Trace;

struct Context {
  /// Null when ops run at once.
  Trace* trace = nullptr;
  /// Tapes belong to the trace they were opened in. Closed ones may linger here.
  std::vector<std::shared_ptr<Tape>> tapes;

  bool is_taping() const;
  /// Tells the open tapes of a read, and returns the tensor that stands for it.
  Tensor read(const Variable& variable) const;
};

Context& context();

/// While it lives, ops on this thread go to `trace`, or run at once if that is null, unseen by the
/// tapes opened before.
class ContextScope {
 public:
  explicit ContextScope(Trace* trace) : outer_(std::exchange(context(), Context{trace})) {}
  ~ContextScope() { context() = std::move(outer_); }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  Context outer_;
};

/// Variables are resolved as the trace goes: a read gives the last value assigned, or else an input
/// of the graph. So the graph is pure, and no pass has to keep effects in order.
class Trace {
 public:
  /// A function's trace: the concrete tensors it meets become constants.
  Trace();
  /// A branch's trace: what it uses from `outer` becomes inputs of its graph.
  explicit Trace(Context outer);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  ir::Graph& graph() { return graph_; }
  bool is_branch() const { return outer_.trace != nullptr; }
  Tensor tensor_of(ir::Value value, bool weak = false) const;
  /// Throws `TypeError` for a tensor of a trace that has ended.
  ir::Value value_of(const Tensor& x);

  Tensor current_value(const Variable& variable);
  void assign(const Variable& variable, const Tensor& value);

  /// A branch's inputs, as the outer tensors they stand for.
  const Tensors& captured() const { return captured_; }
  /// The variables behind a function's last inputs, in order.
  const std::vector<Variable>& loaded() const { return loaded_; }
  const std::vector<Variable>& assigned() const { return assigned_; }
  /// The position of `variable` in `loaded`, where it is added if it was never read.
  int load(const Variable& variable);

 private:
  struct Slot {
    Tensor value;
    int loaded = -1;
    bool assigned = false;
  };

  uint64_t id_;
  Context outer_;
  ir::Graph graph_;
  /// Tensors from outside are known by address, so `captured_` keeps them alive.
  std::unordered_map<const detail::TensorData*, ir::Value> known_;
  Tensors captured_;
  std::unordered_map<std::shared_ptr<VariableState>, Slot> slots_;
  std::vector<Variable> loaded_;
  std::vector<Variable> assigned_;
};

[[noreturn]] void fail_on_escaped(const Tensor& x);

}  // namespace plait
