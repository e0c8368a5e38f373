// One trace of a function: what it accepts, what it runs, and the variables it reads and writes.
#pragma once

#include <any>

#include "core/size_scope.h"
#include "ir/graph.h"
#include "plait/function.h"
#include "plait/variable.h"

namespace plait {

namespace runtime {
class Executable;
}

class TracedFunction {
 public:
  struct Result {
    Tensors tensors;
    /// Whatever the host needs to rebuild the function's result from them.
    std::any note;
  };
  using Body = std::function<Result(const Tensors&)>;

  struct Parameter {
    /// Each size is a number or a lone symbol.
    ir::Type type;
    bool weak = false;
  };

  /// Traces `body` on tensors like `arguments`, and compiles it if the options say so.
  TracedFunction(const Body& body, const Tensors& arguments, const std::vector<Ints>& symbolic_axes,
                 const FunctionOptions& options);

  const std::vector<Parameter>& parameters() const { return parameters_; }
  const std::any& note() const { return note_; }
  std::string graph_text() const { return to_string(graph_); }

  /// Reads the symbols' values off `arguments`, and tells whether all shapes and guards hold.
  bool bind_sizes(const Tensors& arguments, Bindings& sizes) const;

  /// Variables change only if it succeeds.
  Tensors run(const Bindings& sizes, std::vector<Array> arguments) const;

 private:
  void declare_parameters(SizeScope& scope, const Tensors& arguments,
                          const std::vector<Ints>& symbolic_axes, bool share_leading_axis);
  void trace(const Body& body);

  std::vector<Parameter> parameters_;
  std::vector<Guard> guards_;
  std::vector<Variable> variables_;
  std::vector<bool> weak_results_;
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
