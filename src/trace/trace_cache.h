// The traces of one function: which one a call may reuse, and what is symbolic in the next.
#pragma once

#include <any>
#include <atomic>
#include <mutex>
#include <span>

#include "plait/function.h"
#include "trace/traced_function.h"

namespace plait {

/// "float32(None, 3)".
std::string to_string(const TensorSpec& spec);

/// It does not hold the function, so that a host's garbage collector has no cycle to miss. Finding
/// and tracing are separate from running, so that a host can drop its lock for the run alone.
class TraceCache {
 public:
  /// A host may keep several caches for one function. `sibling` is one of the others.
  explicit TraceCache(FunctionOptions options, const TraceCache* sibling = nullptr)
      : options_(std::move(options)),
        update_mutex_(sibling != nullptr
                          ? sibling->update_mutex_
                          : std::make_shared<TracedFunction::UpdateMutex::element_type>()) {}

  /// Whether the caller should just call the function, because a trace, a tape or a check must see
  /// its ops.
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

  /// The newest trace that is right for `arguments`.
  std::optional<Call> find(const Tensors& arguments,
                           const TracedFunction::Supplier& supply = nullptr) const;
  /// Makes a trace with `body`, and keeps it.
  Call trace(const Tensors& arguments, const TracedFunction::Body& body,
             const TracedFunction::Supplier& supply = nullptr);

  using Traces = std::vector<std::shared_ptr<const TracedFunction>>;
  /// The oldest first.
  std::shared_ptr<const Traces> traces() const;
  int64_t trace_count() const { return trace_count_; }

 private:
  void check_signature(const Tensors& arguments) const;
  bool take_arguments(const Tensors& arguments, Call& call) const;
  std::vector<Ints> choose_symbolic_axes(const Tensors& arguments) const;

  const FunctionOptions options_;
  const TracedFunction::UpdateMutex update_mutex_;
  /// Never held while the function runs or is traced.
  mutable std::mutex mutex_;
  /// Replaced, never changed, so that a search can go on without the lock.
  std::shared_ptr<const Traces> traces_ = std::make_shared<const Traces>();
  std::atomic<int64_t> trace_count_ = 0;
};

}  // namespace plait
