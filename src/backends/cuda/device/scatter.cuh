// Combines updates into the rows of a table. The source defines `T` and `kCombiner`.
#include "backends/cuda/device/common.cuh"

namespace plait::cuda {

template <Combiner combiner, class Value>
Value combine(Value update, Value old) {
  if constexpr (combiner == Combiner::Replace) {
    return update;
  } else {
    return apply<opcode_of(combiner)>(update, old);
  }
}

/// One thread takes all the updates of an element, in their order, so the bits are the CPU's.
PLAIT_KERNEL(scatter, GroupArguments, kThreads) {
  for_each_index(with.count * with.columns, [&](int64_t slot) {
    const int64_t column = peel(slot, with.columns);
    const auto row_at = [&](int64_t i) { return with.rows[with.order[i]]; };
    const int64_t row = row_at(slot);
    if (row < 0 || (slot > 0 && row_at(slot - 1) == row)) return;
    const std::byte* updates = with.updates + offset_of(with.update_columns, column);
    T value = read<T>(with.out, row * with.columns + column);
    for (; slot < with.count && row_at(slot) == row; ++slot) {
      value = combine<kCombiner>(read<T>(updates + offset_of(with.update_rows, with.order[slot])),
                                 value);
    }
    write(with.out, row * with.columns + column, value);
  });
}

}  // namespace plait::cuda
