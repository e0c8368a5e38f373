// The products that cuBLAS makes in place of plait's own kernel.
#pragma once

#include <mutex>
#include <optional>
#include <set>
#include <tuple>

#include "backends/cuda/driver/cublas.h"
#include "core/kernel.h"
#include "runtime/operation.h"

namespace plait::cuda {

struct Gpu;

class LibraryProducts {
 public:
  /// Multiplies the node's first two inputs, with no epilogue. It is null unless cuBLAS is
  /// installed and suits them. Throws `DeviceError` if cuBLAS and plait disagree on a small product
  /// of this kind.
  std::function<void(const std::byte* left, const std::byte* right, std::byte* out)> prepare(
      Gpu& gpu, const runtime::Operation& operation, bool uses_tf32);

 private:
  std::mutex mutex_;
  /// Once it has been looked for.
  std::optional<std::unique_ptr<Cublas>> cublas_;
  /// The dtype, whether it uses TF32, and whether each side is transposed.
  std::set<std::tuple<DType, bool, bool, bool>> checked_;
};

}  // namespace plait::cuda
