// A graph under construction, and the per-thread context that says whether there is one.
#pragma once

#include <unordered_map>
#include <utility>

#include "compile/review.h"
#include "ir/graph.h"
#include "plait/variable.h"
#include "trace/placement.h"
#include "trace/run_time_size.h"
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
  /// A branch's trace: what it uses from `outer`, which may be eager, becomes inputs of its graph.
  explicit Trace(Context outer);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  ir::Graph& graph() { return graph_; }
  bool is_branch() const { return is_branch_; }
  Tensor tensor_of(ir::Value value, bool weak = false) const;
  /// Throws `TypeError` for a tensor of a trace that has ended.
  ir::Value value_of(const Tensor& x);

  /// The outermost trace: this one, or one that it is nested in.
  Trace& root() { return outer_.trace != nullptr ? outer_.trace->root() : *this; }
  const Trace& root() const { return outer_.trace != nullptr ? outer_.trace->root() : *this; }
  /// This trace or the enclosing one that made `x`; null if none did.
  Trace* maker_of(const Tensor& x);
  /// Whether a tape that is open around this branch follows `x`, and so must see it enter.
  bool is_followed_outside(const Tensor& x) const;
  /// The value of `x` in the call being traced, if constants and variables alone give it.
  std::optional<Array> evaluate_now(const Tensor& x) const;

  /// A function's input that its host supplies on each call.
  Tensor add_supplied(ir::Type type);
  const std::vector<ir::Value>& supplied() const { return supplied_; }
  /// Each effect reads and assigns this, which keeps effects alive and in order through all passes.
  /// It is always false.
  const Variable& effect_token();
  /// An int64 that each callback adds one to, so that a replay can tell which run it stands for.
  const Variable& callback_count();

  /// The read, outside a branch, of the value that `variable` has on entry.
  Tensor entry_read(const Variable& variable);
  Tensor current_value(const Variable& variable);
  void assign(const Variable& variable, const Tensor& value);

  /// A branch's inputs, as the outer tensors they stand for.
  const Tensors& captured() const { return captured_; }
  /// The variables that a function reads or assigns, and their inputs.
  const std::vector<std::pair<Variable, ir::Value>>& loaded() const { return loaded_; }
  const std::vector<Variable>& assigned() const { return assigned_; }
  /// Those that a branch reads from outside.
  const std::vector<Variable>& read_on_entry() const { return read_on_entry_; }
  /// Whether any branch has assigned the variable since `assignment_count` was `count`.
  bool is_assigned_since(int64_t serial, int64_t count) const;
  /// The position of `variable` in `loaded`, where it is added if it was never read.
  int load(const Variable& variable);

  /// The sizes that this graph computes, the oldest first.
  std::vector<OpenSize> open_sizes;
  /// What ran at once, because its operands were concrete.
  compile::Amount folded;
  /// Only that of `root` counts.
  TracePlacement placement;
  /// Likewise. See `keep_unused_checks`.
  bool keeps_unused_checks = false;
  /// Likewise. It counts effects too.
  int64_t assignment_count = 0;

 private:
  struct Slot {
    Tensor value;
    int loaded = -1;
    bool assigned = false;
    Tensor entry_read;
  };

  uint64_t id_;
  Context outer_;
  bool is_branch_ = true;
  ir::Graph graph_;
  /// Tensors from outside are known by address, so `captured_` keeps them alive.
  std::unordered_map<const detail::TensorData*, ir::Value> known_;
  Tensors captured_;
  std::unordered_map<std::shared_ptr<VariableState>, Slot> slots_;
  std::vector<std::pair<Variable, ir::Value>> loaded_;
  std::vector<ir::Value> supplied_;
  std::optional<Variable> effect_token_;
  std::optional<Variable> callback_count_;
  std::vector<Variable> assigned_;
  std::vector<Variable> read_on_entry_;
  /// In the root, `assignment_count` after the last assignment of each variable, by its serial.
  std::unordered_map<int64_t, int64_t> last_assignments_;
};

[[noreturn]] void fail_on_escaped(const Tensor& x);

}  // namespace plait
