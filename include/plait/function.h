// Tracing and compiling a function, and reusing the result for every call that it is right for.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "plait/compile_options.h"
#include "plait/tensor.h"

namespace plait {

/// What an argument must be. A size without a value may be anything.
struct TensorSpec {
  std::vector<std::optional<int64_t>> shape;
  DType dtype = DType::Float32;
};

struct FunctionOptions {
  /// For messages.
  std::string name = "function";
  /// If given, arguments are checked against it and converted to its dtypes.
  std::optional<std::vector<TensorSpec>> input_signature;
  /// If false, the traced graph runs op by op.
  bool jit_compile = true;
  /// Gives leading axes of equal length one symbol, as the arrays of a batch should have.
  bool share_leading_axis = false;
  /// By argument, axes beside the leading one that are symbolic from the first call.
  std::vector<Ints> symbolic_axes;
  CompileOptions compile;
};

class TraceCache;

/// Calls to it are safe from several threads. Inside another traced function, or under a tape, it
/// just calls its body, which the caller then sees op by op.
class Function {
 public:
  using Body = std::function<Tensors(const Tensors&)>;

  explicit Function(Body body, FunctionOptions options = {});

  Tensors operator()(const Tensors& arguments) const;

  int64_t trace_count() const;
  /// The graph that the newest trace runs, after the compiler's passes.
  std::string graph_text() const;

 private:
  Body body_;
  std::shared_ptr<TraceCache> cache_;
};

}  // namespace plait
