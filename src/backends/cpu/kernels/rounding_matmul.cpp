// Products with a large weight in mixed precision, where there are no instructions for bfloat16.
// A rounded copy that is kept for the backward pass would double the model's memory.
#include "backends/cpu/kernels/narrow.h"
#include "backends/cpu/kernels/product_blocks.h"
#include "core/allocator.h"
#include "core/thread_pool.h"

namespace plait::cpu {
namespace {

/// For many rows, beside whose product one pass over `b` costs little.
Kernel on_rounded_copy(const Layout& a, const Layout& b, Epilogue epilogue, int workers) {
  const int inner = b.strides[1] == 1 || b.sizes[1] == 1 ? 1 : 0;
  const Area area{b.sizes[1 - inner], b.sizes[inner]};
  const int64_t stride = b.strides[1 - inner];
  Layout copy = Layout::contiguous(b.dtype, b.sizes);
  copy.strides[inner] = 1;
  copy.strides[1 - inner] = area.columns;
  const Kernel product = prepare_matmul(a, copy, epilogue, workers);
  const int64_t offset = round_up(product.scratch_bytes, kAlignment);
  const auto run = [=, round = active_loops().round_rows](Operands operands, std::byte* scratch) {
    const Rows<const float> from{reinterpret_cast<const float*>(operands[1]), stride};
    const Rows<float> to{reinterpret_cast<float*>(scratch + offset), area.columns};
    run_parts(workers, [&](int part) {
      const Range rows = share(area.rows, part, workers);
      round({rows.size(), area.columns}, {to[rows.begin], to.stride}, {from[rows.begin], stride});
    });
    std::vector<std::byte*> replaced(operands, operands + epilogue.input_count() + 1);
    replaced[1] = scratch + offset;
    product.run(replaced.data(), scratch);
  };
  return {run, offset + copy.bytes()};
}

}  // namespace

Kernel prepare_rounding_matmul(const Layout& a, const Layout& b, Epilogue epilogue, int workers) {
  const Matrix left = Matrix::last_axes(a);
  const Matrix right = Matrix::last_axes(b);
  if (is_streamed_transposed(left, right, a.dtype, epilogue)) {
    return prepare_streamed_transposed(left, right, epilogue, workers, RoundsRight::Yes);
  }
  if (is_streamed(left, right, a.dtype)) {
    return prepare_streamed(left, right, a.dtype, epilogue, workers, RoundsRight::Yes);
  }
  return on_rounded_copy(a, b, epilogue, workers);
}

}  // namespace plait::cpu
