// A stand-in for the three functions of cuBLAS that plait calls. The system's BLAS has the same
// rules for sizes, pitches and transposes, and does the work.

#include <dlfcn.h>
#include <library_types.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "decode/halves.h"
#include "driver/driver.h"

using namespace simulator;

namespace {

constexpr int kInvalidValue = 7;

struct CublasHandle {
  CUstream stream = nullptr;
};

// Column by column.
struct BlasMatrix {
  uint64_t address;
  int type;
  int rows;
  int columns;
  int pitch;

  size_t element_bytes() const { return type == CUDA_R_32F ? 4 : 2; }

  // Calls `visit(storage, offset, column)` for each.
  template <class Visit>
  void for_each_column(Driver& driver, int device, const Position& position, bool writes,
                       Visit visit) const {
    for (int column = 0; column < columns; ++column) {
      const uint64_t begin = address + element_bytes() * pitch * column;
      Allocation* allocation =
          driver.memory.open({begin, begin + element_bytes() * rows}, writes, device, position)
              .allocation;
      visit(allocation->storage(), begin - allocation->range.begin, static_cast<size_t>(column));
    }
  }

  std::vector<float> read(Driver& driver, int device, const Position& position) const {
    std::vector<float> values(static_cast<size_t>(pitch) * columns);
    const auto widen = type == CUDA_R_16F ? f16_in : bf16_in;
    for_each_column(
        driver, device, position, false, [&](Storage& storage, size_t offset, size_t column) {
          const size_t end = offset + element_bytes() * rows;
          if (!storage.is_written(offset) || storage.end_of_run(offset, end) != end) {
            fail(FaultKind::kUnwrittenRead, "cuBLAS reads a matrix that nothing has written");
          }
          for (int row = 0; row < rows; ++row) {
            uint32_t word = 0;
            std::memcpy(&word, storage.data() + offset + row * element_bytes(), element_bytes());
            values[column * pitch + row] =
                type == CUDA_R_32F ? std::bit_cast<float>(word) : widen(word, 0);
          }
        });
    return values;
  }
};

using Sgemm = void(const char*, const char*, const int*, const int*, const int*, const float*,
                   const float*, const int*, const float*, const int*, const float*, float*,
                   const int*, size_t, size_t);

Sgemm* find_sgemm() {
  static void* const library = dlopen("libblas.so.3", RTLD_NOW);
  if (!library) refuse(CUDA_ERROR_NOT_SUPPORTED, "the stand-in for cuBLAS needs libblas.so.3");
  return reinterpret_cast<Sgemm*>(dlsym(library, "sgemm_"));
}

}  // namespace

extern "C" {

// NOLINTBEGIN(readability-identifier-naming): cuBLAS's names.

int cublasCreate_v2(CublasHandle** handle) {
  return with_device([&](Driver&, Device&) { *handle = new CublasHandle; });
}

int cublasSetStream_v2(CublasHandle* handle, CUstream stream) {
  handle->stream = stream;
  return 0;
}

int cublasGemmEx(CublasHandle* handle, int turns_a, int turns_b, int m, int n, int k,
                 const float* alpha, uint64_t a, int a_type, int a_pitch, uint64_t b, int b_type,
                 int b_pitch, const float* beta, uint64_t c, int c_type, int c_pitch,
                 int /*compute*/, int /*algorithm*/) {
  const BlasMatrix left{a, a_type, turns_a ? k : m, turns_a ? m : k, a_pitch};
  const BlasMatrix right{b, b_type, turns_b ? n : k, turns_b ? k : n, b_pitch};
  const BlasMatrix out{c, c_type, m, n, c_pitch};
  if (a_pitch < left.rows || b_pitch < right.rows || c_pitch < m || a_type != b_type ||
      c_type != CUDA_R_32F || *beta != 0) {
    return kInvalidValue;
  }
  const float factor = *alpha * (std::getenv("PLAIT_SIMULATOR_WRONG_CUBLAS") ? 2.0F : 1.0F);
  return with_device([&](Driver& driver, Device& device) {
    const auto run = [=, &driver, index = device.index,
                      sgemm = find_sgemm()](const Position& position) {
      const float zero = 0;
      std::vector<float> sums(static_cast<size_t>(c_pitch) * n);
      sgemm(turns_a ? "T" : "N", turns_b ? "T" : "N", &m, &n, &k, &factor,
            left.read(driver, index, position).data(), &a_pitch,
            right.read(driver, index, position).data(), &b_pitch, &zero, sums.data(), &c_pitch, 1,
            1);
      out.for_each_column(
          driver, index, position, true, [&](Storage& storage, size_t offset, size_t column) {
            std::memcpy(storage.data() + offset, &sums[column * c_pitch], sizeof(float) * m);
            storage.set_written(offset, offset + sizeof(float) * m, true);
          });
    };
    driver.scheduler.enqueue(driver.own_stream(handle->stream), run, /*is_kernel=*/true);
    ++driver.counters.library_products;
  });
}

// NOLINTEND(readability-identifier-naming)
}
