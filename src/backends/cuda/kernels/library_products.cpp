#include "backends/cuda/kernels/library_products.h"

#include <algorithm>
#include <limits>

#include "backends/cuda/kernels/kernels.h"
#include "core/dispatch.h"
#include "core/fail.h"
#include "core/scalar_ops.h"

namespace plait::cuda {
namespace {

/// With a shorter side, a product is bound by memory or by its launch, and plait's own can be part
/// of a graph.
constexpr int64_t kLeastSide = 256;
constexpr int64_t kMostInt = std::numeric_limits<int>::max();

std::optional<Gemm::Side> side_of(const Layout& matrix) {
  for (const int outer : {0, 1}) {
    const int64_t pitch = matrix.strides[outer];
    if (matrix.strides[1 - outer] == 1 && pitch >= matrix.sizes[1 - outer] && pitch <= kMostInt) {
      return Gemm::Side{outer == 1, static_cast<int>(pitch)};
    }
  }
  return std::nullopt;
}

std::optional<Gemm> gemm_of(const Layout& a, const Layout& b, bool uses_tf32) {
  if (a.rank() != 2 || a.dtype != b.dtype || !(a.dtype == DType::Float32 || is_half(a.dtype)))
    return std::nullopt;
  const auto left = side_of(a);
  const auto right = side_of(b);
  if (!left || !right || std::max({a.sizes[0], a.sizes[1], b.sizes[1]}) > kMostInt)
    return std::nullopt;
  return Gemm{a.dtype,
              uses_tf32 && a.dtype == DType::Float32,
              static_cast<int>(a.sizes[0]),
              static_cast<int>(a.sizes[1]),
              static_cast<int>(b.sizes[1]),
              *left,
              *right};
}

/// Small integers, whose products and sums are exact in any of the dtypes.
Block upload_integers(Queue& queue, const Layout& layout, int64_t period) {
  return dispatch_numeric(layout.dtype, [&]<class T>() {
    std::vector<std::byte> bytes(layout.count() * sizeof(T));
    for (int64_t i = 0; i < layout.count(); ++i) {
      reinterpret_cast<T*>(bytes.data())[i] = convert<T>(static_cast<float>(i * i % period - 5));
    }
    return queue.upload(bytes.data(), std::ssize(bytes));
  });
}

void check_against_own(Gpu& gpu, Cublas& cublas, const runtime::Operation& like, const Gemm& kind) {
  const auto matrix = [&](int64_t rows, int64_t columns, bool is_transposed) {
    return Layout{kind.dtype, {rows, columns}, is_transposed ? Ints{1, rows} : Ints{columns, 1}};
  };
  const std::array inputs = {matrix(24, 40, kind.left.is_transposed),
                             matrix(40, 56, kind.right.is_transposed)};
  const Layout out = Layout::contiguous(DType::Float32, {24, 56});
  const Block left = upload_integers(gpu.queue, inputs[0], 11);
  const Block right = upload_integers(gpu.queue, inputs[1], 13);
  const auto result_of = [&](const auto& multiply) {
    const Block block = gpu.queue.allocate(out.bytes());
    multiply(block.data());
    std::vector<float> values(out.count());
    gpu.queue.copy_to_host(values.data(), block.data(), out.bytes());
    return values;
  };
  const ir::Attributes plain{.is_exact = like.attributes.is_exact};
  const Kernel own =
      prepare_alone(gpu, {ir::Primitive::Matmul, plain, like.sizes, inputs, {&out, 1}});
  const Gemm small = gemm_of(inputs[0], inputs[1], kind.uses_tf32).value_or(Gemm{});
  if (result_of([&](std::byte* to) {
        own.run(std::array{left.data(), right.data(), to}.data(), nullptr);
      }) !=
      result_of([&](std::byte* to) { cublas.multiply(small, left.data(), right.data(), to); })) {
    fail<DeviceError>(
        "cuBLAS and plait disagree on a product of {}. PLAIT_CUBLAS=0 does without cuBLAS.",
        kind.dtype);
  }
}

}  // namespace

std::function<void(const std::byte*, const std::byte*, std::byte*)> LibraryProducts::prepare(
    Gpu& gpu, const runtime::Operation& operation, bool uses_tf32) {
  const std::optional<Gemm> gemm = gemm_of(operation.inputs[0], operation.inputs[1], uses_tf32);
  if (!gemm || operation.output().dtype != DType::Float32 ||
      std::min({gemm->rows, gemm->depth, gemm->columns}) < kLeastSide) {
    return nullptr;
  }
  const std::lock_guard lock(mutex_);
  if (!cublas_) cublas_ = Cublas::load(gpu.queue);
  Cublas* cublas = cublas_->get();
  if (cublas == nullptr) return nullptr;
  const std::tuple kind(gemm->dtype, gemm->uses_tf32, gemm->left.is_transposed,
                        gemm->right.is_transposed);
  if (!checked_.contains(kind)) check_against_own(gpu, *cublas, operation, *gemm);
  checked_.insert(kind);
  return [cublas, gemm = *gemm](const std::byte* left, const std::byte* right, std::byte* out) {
    cublas->multiply(gemm, left, right, out);
  };
}

}  // namespace plait::cuda
