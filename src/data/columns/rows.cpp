// From ids to dense rows. Both ops are composed, so the compiler sees plain gathers and scatters.
#include "data/columns/support.h"
#include "ops/support.h"
#include "plait/columns.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/reduction.h"
#include "plait/ops/shape.h"

namespace plait::columns {

Tensor count_ids(const Tensor& ids, int64_t buckets, DType dtype) {
  check_rows("count_ids", ids);
  check_buckets("count_ids", buckets);
  return ops::scatter(zeros({ids.shape()[0], buckets}, dtype), maximum(ids, 0), ids >= 0, 1,
                      Combiner::Sum);
}

Tensor embed_ids(const Tensor& table, const Tensor& ids, Pooling pooling,
                 std::optional<double> max_norm) {
  check_rows("embed_ids", ids);
  if (table.rank() != 2) fail("embed_ids: a table is a matrix, not {}.", table.shape());
  // An id that is missing reads row 0, and sends it a gradient of zero.
  const Tensor present = expand_dims(ids >= 0, 2);
  Tensor rows = where(present, ops::widened(ops::gather(table, maximum(ids, 0), 0)), 0);
  if (max_norm) {
    if (!(*max_norm > 0)) fail("embed_ids: max_norm must be positive, not {}.", *max_norm);
    rows =
        rows * (*max_norm / sqrt(maximum(sum(rows * rows, 2, keep_dims), *max_norm * *max_norm)));
  }
  if (proven(ids.shape()[1] == 1)) return ops::narrowed(squeeze(rows, 1), table.dtype());
  Tensor pooled = sum(rows, 1);
  if (pooling != Pooling::Sum) {
    const Tensor count = maximum(sum(astype(present, rows.dtype()), 1), 1);
    pooled = pooled / (pooling == Pooling::Mean ? count : sqrt(count));
  }
  return ops::narrowed(pooled, table.dtype());
}

}  // namespace plait::columns
