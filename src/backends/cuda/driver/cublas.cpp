#include "backends/cuda/driver/cublas.h"

#include <cstdlib>

#include "backends/cuda/driver/shared_library.h"

namespace plait::cuda {
namespace {

// The values of cublasComputeType_t and cublasGemmAlgo_t.
constexpr int kCompute32F = 68;
constexpr int kCompute32FFastTf32 = 77;
constexpr int kGemmDefault = -1;

/// As cudaDataType.
int data_type_of(DType dtype) {
  return dtype == DType::Float16 ? 2 : dtype == DType::BFloat16 ? 14 : 0;
}

void check_cublas(int status, std::string_view doing) {
  if (status == 0) return;
  fail<DeviceError>("cuBLAS failed while {}: status {}. PLAIT_CUBLAS=0 does without it.", doing,
                    status);
}

std::optional<SharedLibrary> find_cublas() {
  const char* named = std::getenv("PLAIT_CUBLAS");
  if (named == nullptr || *named == '\0') {
    // NVIDIA's would load the real driver.
    return api::driver().is_simulated() ? std::nullopt
                                        : find_toolkit_library("libcublas", "cublas");
  }
  if (std::string_view(named) == "0") return std::nullopt;
  SharedLibrary library(named);
  if (!library) fail<DeviceError>("PLAIT_CUBLAS cannot be loaded: {}.", library.error());
  return library;
}

}  // namespace

std::unique_ptr<Cublas> Cublas::load(Queue& queue) {
  const std::optional<SharedLibrary> library = find_cublas();
  if (!library) return nullptr;
  std::unique_ptr<Cublas> loaded(new Cublas(queue));
  int (*create)(Handle*) = nullptr;
  int (*set_stream)(Handle, api::Stream) = nullptr;
  library->require(create, "cublasCreate_v2");
  library->require(set_stream, "cublasSetStream_v2");
  library->require(loaded->gemm_, "cublasGemmEx");
  const Queue::Current current(queue);
  check_cublas(create(&loaded->handle_), "starting");
  check_cublas(set_stream(loaded->handle_, queue.stream()), "starting");
  return loaded;
}

void Cublas::multiply(const Gemm& gemm, const std::byte* left, const std::byte* right,
                      std::byte* out) {
  const float one = 1;
  const float zero = 0;
  const int type = data_type_of(gemm.dtype);
  const Queue::Current current(queue_);
  const std::lock_guard lock(mutex_);
  // Its matrices lie column by column, so it is asked for the transposed product.
  check_cublas(gemm_(handle_, int{gemm.right.is_transposed}, int{gemm.left.is_transposed},
                     gemm.columns, gemm.rows, gemm.depth, &one, right, type, gemm.right.pitch, left,
                     type, gemm.left.pitch, &zero, out, data_type_of(DType::Float32), gemm.columns,
                     gemm.uses_tf32 ? kCompute32FFastTf32 : kCompute32F, kGemmDefault),
               "multiplying");
}

}  // namespace plait::cuda
