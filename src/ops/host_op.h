// Ops that are plain functions of whole arrays on the host: those that make strings, read files, or
// give results whose sizes depend on their operands' values. They have no gradient.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "core/fail.h"
#include "plait/tensor.h"

namespace plait::ops {

struct HostResult {
  /// A size without a value is known only once the op has run.
  using Sizes = std::vector<std::optional<Dim>>;

  DType dtype = DType::String;
  Sizes sizes;

  /// `shape`, and then the sizes `more`.
  static HostResult of(DType dtype, const Shape& shape, const Sizes& more = {});
};

struct HostOp {
  std::string name;
  std::vector<HostResult> results;
  /// From contiguous arrays to new contiguous ones. It may run on several threads at once.
  std::function<std::vector<Array>(std::span<const Array> inputs)> compute;
  /// A trace then never takes its results for constants.
  bool reads_files = false;
  /// What each size that has no value is at least.
  int64_t least_size = 0;
};

/// Runs `op` now if it can, and otherwise adds it to the trace.
Tensors run(HostOp op, const Tensors& inputs);

/// A traced result whose sizes were not known, before it is copied into the program's memory.
struct HeldResult {
  Tensor copy;
  /// A node that takes these runs after the op, and its kernel may call `array`.
  Tensors sizes;
  std::function<const Array&()> array;
};

/// While one lives, the function being traced on this thread is part of an input pipeline. It runs
/// on the host, is never exported, and meets many different sizes.
class InputPipelineScope {
 public:
  InputPipelineScope();
  ~InputPipelineScope();
  InputPipelineScope(const InputPipelineScope&) = delete;
  InputPipelineScope& operator=(const InputPipelineScope&) = delete;

  /// The innermost on this thread, or null.
  static InputPipelineScope* current();

  std::vector<HeldResult> held;

 private:
  InputPipelineScope* outer_;
};

/// The elements of a contiguous array.
template <class T>
std::span<T> elements_of(const Array& array) {
  return {array.data_as<T>(), static_cast<size_t>(array.layout().count())};
}
inline std::span<const std::string* const> strings_of(const Array& array) {
  return elements_of<const std::string* const>(array);
}

Array string_scalar(std::string text);
void check_strings(std::string_view op, const Tensor& x);
void check_string_scalar(std::string_view op, const Tensor& x);

/// For a message: in quotes, with odd bytes escaped, and cut short if it is long.
std::string quoted(std::string_view bytes);

}  // namespace plait::ops
