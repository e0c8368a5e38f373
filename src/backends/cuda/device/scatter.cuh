// Combines updates into the rows of a table. The source defines `T` and `kCombiner`.
#include "backends/cuda/device/indices.cuh"

namespace plait::cuda {

/// One thread takes all the updates of an element, in their order, so the bits are the CPU's.
PLAIT_KERNEL(scatter, GroupArguments, kThreads) {
  for_each_index(with.count * with.columns, [&](int64_t slot) {
    const int64_t column = peel(slot, with.columns);
    const auto row_of_slot = [&](int64_t i) { return with.rows[with.order[i]]; };
    const int64_t row = row_of_slot(slot);
    if (row < 0 || (slot > 0 && row_of_slot(slot - 1) == row)) return;
    const std::byte* updates = with.updates + offset_of(with.update_columns, column);
    T value = read<T>(with.out, row * with.columns + column);
    for (; slot < with.count && row_of_slot(slot) == row; ++slot) {
      value = combine<kCombiner>(read<T>(updates + offset_of(with.update_rows, with.order[slot])),
                                 value);
    }
    write(with.out, row * with.columns + column, value);
  });
}

}  // namespace plait::cuda
