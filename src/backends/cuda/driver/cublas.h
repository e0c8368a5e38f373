// NVIDIA's matrix products, loaded at run time if they are installed.
#pragma once

#include <memory>
#include <mutex>

#include "backends/cuda/driver/queue.h"
#include "plait/dtype.h"

namespace plait::cuda {

/// A product of two matrices of `dtype`, to a contiguous one of float32.
struct Gemm {
  struct Side {
    /// Whether its columns are contiguous, and not its rows.
    bool is_transposed = false;
    /// The elements from one of those to the next.
    int pitch = 0;
  };

  DType dtype = DType::Float32;
  bool uses_tf32 = false;
  int rows = 0;
  int depth = 0;
  int columns = 0;
  Side left;
  Side right;
};

/// For one GPU. It is safe from any thread.
class Cublas {
 public:
  /// Null if there is none to use. Throws `DeviceError` if one that `PLAIT_CUBLAS` names fails.
  static std::unique_ptr<Cublas> load(Queue& queue);

  /// Only queues the work.
  void multiply(const Gemm& gemm, const std::byte* left, const std::byte* right, std::byte* out);

 private:
  using Handle = struct OpaqueCublas*;

  explicit Cublas(Queue& queue) : queue_(queue) {}

  Queue& queue_;
  std::mutex mutex_;
  Handle handle_ = nullptr;
  /// cublasGemmEx.
  int (*gemm_)(Handle, int, int, int, int, int, const void*, const void*, int, int, const void*,
               int, int, const void*, void*, int, int, int, int) = nullptr;
};

}  // namespace plait::cuda
