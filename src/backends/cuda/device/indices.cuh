// Indices into the rows of a table.
#pragma once

#include "backends/cuda/device/common.cuh"

namespace plait::cuda {

/// -1 if the index is out of range.
inline int64_t row_at(int64_t index, int64_t length) {
  if (index < -length || index >= length) return -1;
  return index < 0 ? index + length : index;
}

inline int64_t checked_row_at(int64_t index, int64_t length, const Reporter& reporter) {
  const int64_t row = row_at(index, length);
  if (row < 0) report(reporter, index, length);
  return row;
}

template <Combiner combiner, class Value>
Value combine(Value update, Value old) {
  if constexpr (combiner == Combiner::Replace) {
    return update;
  } else {
    return apply<opcode_of(combiner)>(update, old);
  }
}

/// A warp finds the indices that pick one row by reading them all, which for a few thousand costs
/// less than the launches of a sort. All its lanes call these together.
struct IndexSearch {
  const int64_t* indices;
  int count;
  int64_t length;

  /// A bit for each of the 32 positions from `first` on that picks `row`.
  uint32_t matches(int first, int64_t row) const {
    const int position = first + threadIdx.x % kWarpSize;
    return __ballot_sync(~0U, position < count && row_at(indices[position], length) == row);
  }

  /// Some index must pick the row.
  int first_for(int64_t row) const {
#pragma unroll 1
    for (int first = 0;; first += kWarpSize) {
      if (const uint32_t found = matches(first, row)) return first + __ffs(found) - 1;
    }
  }
  int last_for(int64_t row) const {
#pragma unroll 1
    for (int first = (count - 1) / kWarpSize * kWarpSize;; first -= kWarpSize) {
      if (const uint32_t found = matches(first, row)) return first + kWarpSize - 1 - __clz(found);
    }
  }

  /// Applies to `row` of `table` all of its updates in their order, in the columns from `column`
  /// that are a warp apart. `first` is the position of its first.
  template <Combiner combiner, class T, class Update>
  void scatter(T* table, int64_t row, int first, int64_t column, int64_t columns,
               const Update& update) const {
    T values[kScatteredByLane];
    const auto for_each_column = [&](const auto& visit) {
#pragma unroll
      for (int i = 0; i < kScatteredByLane; ++i) {
        if (column + i * kWarpSize < columns) visit(values[i], column + i * kWarpSize);
      }
    };
    for_each_column([&](T& value, int64_t at) { value = table[row * columns + at]; });
#pragma unroll 1
    for (; first < count; first += kWarpSize) {
#pragma unroll 1
      for (uint32_t found = matches(first, row); found != 0; found &= found - 1) {
        const int position = first + __ffs(found) - 1;
        for_each_column([&](T& value, int64_t at) {
          value = combine<combiner>(update(position * columns + at), value);
        });
      }
    }
    for_each_column([&](T& value, int64_t at) { table[row * columns + at] = value; });
  }
};

}  // namespace plait::cuda
