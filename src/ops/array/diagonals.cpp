// The diagonals and triangles of matrices.
#include <algorithm>

#include "ir/rules/rules.h"
#include "ops/support.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/indexing.h"
#include "plait/ops/linalg.h"
#include "plait/ops/reduction.h"
#include "plait/ops/repetition.h"
#include "plait/ops/shape.h"
#include "trace/trace.h"

namespace plait {
namespace {

/// The offset of the diagonal that each element of a matrix lies on.
Tensor offsets(const Dim& rows, const Dim& columns) {
  return arange(columns) - expand_dims(arange(rows), 1);
}

/// A vector counts as the square matrix that has it in every row.
Tensor offsets_in(std::string_view op, const Tensor& x) {
  if (x.rank() == 0) fail("{}: a scalar has no triangle.", op);
  return offsets(x.shape()[std::max(x.rank() - 2, 0)], x.shape().back());
}

Tensor diagonal_of(std::string_view op, const Tensor& x, int64_t offset, int first, int second) {
  const Ints axes = ops::checked_axes(op, x, {first, second});
  const Dim& rows = x.shape()[axes[0]];
  const Dim& columns = x.shape()[axes[1]];
  offset = std::clamp(offset, -ops::kBeyondAnySize, ops::kBeyondAnySize);
  const int64_t row = std::max<int64_t>(-offset, 0);
  const int64_t column = std::max<int64_t>(offset, 0);
  const Tensor steps = arange(min(rows - row, columns - column));
  const Tensor matrices = moveaxis(x, axes, {-2, -1});
  const Tensor flat =
      reshape(matrices, ops::joined(ops::head(matrices.shape(), x.rank() - 2), {rows * columns}));
  return take(flat, (steps + row) * from_size(columns) + steps + column, -1);
}

}  // namespace

Tensor eye(const Dim& rows, const Dim& columns, const Dim& offset, DType dtype) {
  ir::check_shape("eye", {rows, columns});
  // A matrix too large must fail before gigabytes of indices have been written.
  if (context().trace == nullptr) Array::empty(dtype, {specialize(rows), specialize(columns)});
  return astype(arange(columns) == expand_dims(arange(rows) + from_size(offset), 1), dtype);
}

Tensor diagonal(const Tensor& x, int64_t offset, int first, int second) {
  return diagonal_of("diagonal", x, offset, first, second);
}

Tensor trace(const Tensor& x, int64_t offset, int first, int second) {
  return sum(diagonal_of("trace", x, offset, first, second), -1);
}

Tensor diag(const Tensor& x, int64_t offset) {
  if (x.rank() == 2) return diagonal(x, offset);
  if (x.rank() != 1) fail("diag: needs a vector or a matrix, not {}.", x.shape());
  const Dim extra = max(Dim(offset), -Dim(offset));
  const Dim size = x.shape()[0] + extra;
  const Tensor on_diagonal = eye(size, size, offset, DType::Bool);
  const Tensor line = expand_dims(pad(x, {{0, extra}}), offset >= 0 ? 1 : 0);
  return where(on_diagonal, line, ops::like(0, x));
}

Tensor tril(const Tensor& x, const Dim& offset) {
  return where(offsets_in("tril", x) <= from_size(offset), x, ops::like(0, x));
}

Tensor triu(const Tensor& x, const Dim& offset) {
  return where(offsets_in("triu", x) >= from_size(offset), x, ops::like(0, x));
}

}  // namespace plait
