// Products of int8 matrices. A panel is so small that the whole sum is taken in one go.
#include "backends/cpu/kernels/narrow.h"
#include "backends/cpu/kernels/panel_product.h"
#include "core/allocator.h"
#include "core/thread_pool.h"

namespace plait::cpu {
namespace {

/// Rows of `a` that meet each panel in turn.
constexpr int64_t kHeight = 6 * kMatmulRowStep;

void pack_panel(const int8_t* b, Matrix matrix, const std::array<int, 4>& order, int64_t width,
                uint32_t* out) {
  std::fill_n(out, (divide_up(matrix.rows, 4) + 1) * width, 0);
  for (int64_t row = 0; row < matrix.rows; ++row) {
    uint32_t* words = out + (row / 4 + 1) * width;
    const int shift = 8 * order[row % 4];
    for (int64_t column = 0; column < matrix.columns; ++column) {
      const int8_t code = b[row * matrix.row_stride + column * matrix.column_stride];
      words[column] |= uint32_t{static_cast<uint8_t>(code)} << shift;
      out[column] += static_cast<uint32_t>(-128 * code);
    }
  }
}

}  // namespace

Kernel prepare_integer_pack(const Layout& b, int workers) {
  const int parts = parts_for(static_cast<double>(b.count()), workers);
  return {[parts, matrix = Matrix::last_axes(b), order = active_loops().integers.order,
           width = panel_width(DType::Float32)](Operands operands, std::byte*) {
    run_parts(parts, [&](int part) {
      const Range columns = share(matrix.columns, part, parts, width);
      for (int64_t column = columns.begin; column < columns.end; column += width) {
        Matrix panel = matrix;
        panel.columns = std::min(width, columns.end - column);
        pack_panel(
            reinterpret_cast<const int8_t*>(operands[0]) + column * matrix.column_stride, panel,
            order, width,
            reinterpret_cast<uint32_t*>(operands[1]) + column * (divide_up(matrix.rows, 4) + 1));
      }
    });
  }};
}

Kernel prepare_integer_matmul(const Layout& a, const Layout& out, int workers) {
  const Matrix left = Matrix::last_axes(a);
  const IntegerLoops& loops = active_loops().integers;
  const int64_t n = out.sizes[1];
  const int64_t quads = divide_up(left.columns, 4);
  const int parts = parts_for(matmul_nanoseconds(left.rows, quads, n), workers);
  // A spare line keeps the rows out of each other's cache sets.
  const int64_t row_bytes = round_up(4 * quads * loops.element_bytes, kAlignment) + kAlignment;
  const int64_t part_bytes = std::min(left.rows, kHeight) * row_bytes;
  const auto run = [=, &loops, gives_floats = out.dtype == DType::Float32,
                    width = panel_width(DType::Float32)](Operands operands, std::byte* scratch) {
    const Rows<const int8_t> given{reinterpret_cast<const int8_t*>(operands[0]), left.row_stride};
    const auto* b = reinterpret_cast<const int32_t*>(operands[1]);
    const Rows<int32_t> c{reinterpret_cast<int32_t*>(operands[2]), n};
    run_parts(parts, [&](int part) {
      const auto own = share_of_product(left.rows, n, width, part, parts);
      const Rows<std::byte> prepared{scratch + part * part_bytes, row_bytes};
      StopCheck stop;
      for_each_block(own.first, kHeight, kBlockRows, [&](Range rows) {
        for (int64_t i = 0; i < rows.size(); ++i) {
          loops.prepare_row(given[rows.begin + i], left.columns, prepared[i]);
        }
        for_each_block(own.second, 16 * width, width, [&](Range columns) {
          loops.multiply({rows.size(),
                          columns.size(),
                          quads,
                          {prepared.first, row_bytes},
                          b + columns.begin * (quads + 1),
                          {c[rows.begin] + columns.begin, n},
                          gives_floats});
          stop.after(rows.size() * columns.size() * quads / width + 1);
        });
      });
    });
  };
  return {run, parts * part_bytes};
}

}  // namespace plait::cpu
