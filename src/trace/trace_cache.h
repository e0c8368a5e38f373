// The traces of one function: which one a call may reuse, and what is symbolic in the next.
#pragma once

#include <any>
#include <atomic>
#include <mutex>
#include <span>

#include "plait/function.h"
#include "trace/traced_function.h"

namespace plait {

/// It does not hold the function, so that a host's garbage collector has no cycle to miss. Finding
/// and tracing are separate from running, so that a host can drop its lock for the run alone.
class TraceCache {
 public:
  explicit TraceCache(FunctionOptions options) : options_(std::move(options)) {}

  /// Whether the caller should just call the function, because a trace or a tape must see its ops.
  static bool must_inline();
  /// The arguments as the function sees them: checked against the signature, and converted.
  Tensors conform(const Tensors& arguments) const;

  /// A call that is ready to run. Its arguments may be borrowed arrays.
  struct Call {
    std::shared_ptr<const TracedFunction> function;
    Bindings sizes;
    std::vector<Array> arguments;

    Tensors run() && { return function->run(sizes, std::move(arguments)); }
  };

  /// Finds a trace that is right for `arguments`, or makes one with `body`.
  Call prepare(const Tensors& arguments, const TracedFunction::Body& body);

  int64_t trace_count() const { return trace_count_; }
  /// Null before the first call.
  std::shared_ptr<const TracedFunction> newest() const;

 private:
  void check_signature(const Tensors& arguments) const;
  std::optional<Call> find(const Tensors& arguments) const;
  std::vector<Ints> choose_symbolic_axes(const Tensors& arguments) const;

  const FunctionOptions options_;
  /// Never held while the function runs or is traced.
  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<const TracedFunction>> traces_;
  std::atomic<int64_t> trace_count_ = 0;
};

}  // namespace plait
