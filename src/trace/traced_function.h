// One trace of a function: what it accepts, what it runs, and the variables it reads and writes.
#pragma once

#include <any>
#include <mutex>

#include "compile/review.h"
#include "core/process_mutex.h"
#include "core/sizes/size_scope.h"
#include "ir/graph.h"
#include "plait/function.h"
#include "plait/variable.h"
#include "trace/memory.h"
#include "trace/placement.h"

namespace plait {

namespace runtime {
class Executable;
struct Probe;
}  // namespace runtime

class TracedFunction {
 public:
  struct Result {
    Tensors tensors;
    /// Whatever the host needs to rebuild the function's result from them.
    std::any note;
    /// Symbols that the host made during the trace, and gives values on each call.
    Shape supplied_sizes;
  };
  using Body = std::function<Result(const Tensors&)>;

  /// What a host adds to a call: the values of `supplied_sizes`, and of the trace's supplied
  /// inputs.
  struct Supply {
    std::vector<int64_t> sizes;
    std::vector<Array> inputs;
  };
  /// Gives nothing if, for reasons of the host's own, the trace with this note is not right.
  using Supplier =
      std::function<std::optional<Supply>(const std::any& note, const Bindings& sizes)>;

  /// What tracing cost and found.
  struct Report {
    std::string name;
    /// A value of `runtime::now`.
    double started = 0;
    double trace_seconds = 0;
    double compile_seconds = 0;
    compile::Review review;
    Device device = Device::Cpu;
  };

  struct Parameter {
    /// Each size is a number or a lone symbol.
    ir::Type type;
    bool weak = false;
  };

  /// Calls that assign variables take turns, so that none loses another's update. All the traces of
  /// a function share one lock.
  using UpdateMutex = std::shared_ptr<ProcessMutex<std::recursive_mutex>>;

  /// Traces `body` on tensors like `arguments`, and compiles it if the options say so.
  TracedFunction(const Body& body, const Tensors& arguments, const std::vector<Ints>& symbolic_axes,
                 const FunctionOptions& options, UpdateMutex update_mutex);

  const std::vector<Parameter>& parameters() const { return parameters_; }
  /// A size in them may be one that is known only while the function runs.
  const std::vector<ir::Type>& result_types() const { return result_types_; }
  /// The symbols' values in the traced call, with a stand-in for each such size.
  const Bindings& usual_sizes() const { return usual_sizes_; }
  const std::any& note() const { return note_; }
  std::string graph_text() const { return to_string(graph_); }

  const TracePlacement& placement() const { return placement_; }
  const Report& report() const { return report_; }
  const std::vector<Guard>& guards() const { return guards_; }
  const ir::Graph& graph() const { return graph_; }
  size_t input_count() const { return graph_.inputs.size(); }
  const std::vector<Variable>& variables() const { return variables_; }
  /// Whether a run may run the host's code: it has an effect, or reads a dataset.
  bool reaches_host() const { return reaches_host_; }

  // The three steps of a match. The first two add to `sizes`, and tell whether they could.
  bool bind_shapes(const Tensors& arguments, Bindings& sizes) const;
  bool bind_supplied(const Supplier& supply, Bindings& sizes, std::vector<Array>& arguments) const;
  const Guard* broken_guard(const Bindings& sizes) const;

  /// In words, which of those steps fails; "" if it is the host's, or none.
  std::string mismatch(const Tensors& arguments, const Supplier& supply) const;

  /// Variables change only if it succeeds, and other threads see them all change at once.
  Tensors run(const Bindings& sizes, std::vector<Array> arguments) const;
  /// What `run` would hold at its peak. It reads no element of the arguments.
  Memory memory(const Bindings& sizes, std::span<const Array> arguments) const;

 private:
  void declare_parameters(SizeScope& scope, const Tensors& arguments,
                          const std::vector<Ints>& symbolic_axes, bool share_leading_axis);
  /// Gives what ran at once.
  compile::Amount trace(const Body& body);
  void share_derived_states();
  std::vector<Array> execute(const Bindings& sizes, std::span<Array> inputs,
                             std::vector<bool>& writable, Transaction& transaction,
                             std::span<DerivedArrays> derived) const;
  std::vector<Array> run_op_by_op(const Bindings& sizes, std::span<const Array> inputs,
                                  runtime::Probe probe) const;
  void forget_updates_of_local_variables();

  std::vector<Parameter> parameters_;
  TracePlacement placement_;
  std::vector<Guard> guards_;
  std::vector<Variable> variables_;
  /// Those of `variables_`.
  std::vector<VariableState*> states_;
  /// By derivation of the executable.
  std::vector<std::shared_ptr<DerivedState>> derived_;
  std::vector<ir::Type> result_types_;
  Bindings usual_sizes_;
  std::vector<bool> weak_results_;
  /// For each result with a run-time size its key in `HeldArrays`, and for the others null.
  std::vector<std::shared_ptr<const void>> held_results_;
  Shape supplied_sizes_;
  const VariableState* effect_token_ = nullptr;
  bool reaches_host_ = false;
  Report report_;
  /// No other trace has had it, or will.
  uint64_t serial_ = 0;
  UpdateMutex update_mutex_;
  std::any note_;
  ir::Graph graph_;
  /// Null if the graph runs op by op.
  std::shared_ptr<const runtime::Executable> executable_;
};

/// The types that `body` gives for tensors of `specs`, with no size where it depends on a free one.
/// Nothing runs, and no variable changes.
std::vector<TensorSpec> infer_specs(const Function::Body& body,
                                    const std::vector<TensorSpec>& specs);

}  // namespace plait
