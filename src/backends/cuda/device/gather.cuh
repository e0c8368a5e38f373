// The kernels that read indices, for elements of any dtype.
#include "backends/cuda/device/indices.cuh"
#include "backends/cuda/device/map.cuh"

namespace plait::cuda {

/// The row that the second operand picks, or -1 if it is out of range.
inline int64_t picked_row(const MapArguments<3>& with, const Element<3>& at) {
  return checked_row_at(at.load<int64_t>(1), with.length, with.reporter);
}

/// A table, indices and the result. The selector is the size of an element.
PLAIT_KERNEL(gather, MapArguments<3>, kThreads) {
  for_each_element(with, [&](const Element<3>& at) {
    const int64_t row = picked_row(with, at);
    const auto move = [&](auto zero) {
      at.store(2, row < 0 ? zero : read<decltype(zero)>(at.address(0) + row * with.stride));
    };
    switch (with.selector) {
      case 1: return move(uint8_t{});
      case 2: return move(uint16_t{});
      case 4: return move(uint32_t{});
      case 8: return move(uint64_t{});
      default: return;
    }
  });
}

/// Gives each index its row among those of all tables. The first operand has no memory: its
/// "address" counts the rows of the tables before.
PLAIT_KERNEL(locate, MapArguments<3>, kThreads) {
  for_each_element(with, [&](const Element<3>& at) {
    const int64_t row = picked_row(with, at);
    at.store(2, row < 0 ? row : reinterpret_cast<int64_t>(at.address(0)) + row);
  });
}

PLAIT_KERNEL(last_equal, GroupArguments, kThreads) {
  for_each_index(with.count, [&](int64_t slot) {
    const int64_t row = with.rows[with.order[slot]];
    int64_t last = slot;
    for (int64_t end = with.count; last + 1 < end;) {
      const int64_t middle = (last + end) / 2;
      if (with.rows[with.order[middle]] == row) {
        last = middle;
      } else {
        end = middle;
      }
    }
    write(with.out, with.order[slot], with.order[last]);
  });
}

}  // namespace plait::cuda
