// Tracing and compiling a function, and reusing the result for every call that it is right for.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "plait/tensor.h"

namespace plait {

/// What an argument must be. A size without a value may be anything.
struct TensorSpec {
  std::vector<std::optional<int64_t>> shape;
  DType dtype = DType::Float32;
};

/// A switch for each pass of the compiler. Results are the same, up to rounding, with any off.
struct CompileOptions {
  bool simplify = true;
  bool restrict_updates = true;
  bool tile = true;
  bool fuse_epilogues = true;
  bool pack_weights = true;
  /// If off, every value has memory of its own, and variables are updated by a final copy.
  bool plan_memory = true;
  /// The length of every tile; 0 leaves it to the runtime.
  int64_t tile_rows = 0;
  bool fuse_chains = true;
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
