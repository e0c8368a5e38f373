// A merge sort in which each entry finds its own place. The source defines `T`.
#include "backends/cuda/device/common.cuh"

namespace plait::cuda {

/// `start` is where the run begins in its line.
inline void place(const SortArguments& with, SortEntry entry, int64_t line, int64_t start,
                  int64_t rank) {
  if (rank >= with.kept) return;
  if (with.out != nullptr) {
    with.out[line * with.kept + rank] = entry.position;
  } else {
    with.to[line * with.in.length + start + rank] = entry;
  }
}

/// An element's place in its run is the number of those that come before it.
PLAIT_KERNEL(sort_runs, SortArguments, kThreads) {
  const Lines& in = with.in;
  for_each_index(in.count * in.length, [&](int64_t line) {
    const int64_t position = peel(line, in.length);
    const std::byte* first = in.data + offset_of(in.starts, line);
    const auto entry_at = [&](int64_t i) {
      const uint64_t key = key_of(read<T>(first + i * in.stride));
      return SortEntry{with.is_descending ? ~key : key, i};
    };
    const SortEntry own = entry_at(position);
    const int64_t start = position / kFirstRun * kFirstRun;
    int rank = 0;
#pragma unroll 1
    for (int64_t i = start; i < least(start + kFirstRun, in.length); ++i) rank += entry_at(i) < own;
    place(with, own, line, start, rank);
  });
}

/// An entry's place in a pair of runs is its own, plus the number before it in the other run.
PLAIT_KERNEL(merge_runs, SortArguments, kThreads) {
  const int64_t length = with.in.length;
  const int64_t runs = divide_up(length, with.run);
  const int64_t width = least(with.run, with.kept);
  for_each_index(with.in.count * runs * width, [&](int64_t line) {
    const int64_t rank = peel(line, width);
    const int64_t run = peel(line, runs);
    if (run * with.run + rank >= length) return;
    const SortEntry* entries = with.from + line * length;
    const SortEntry own = entries[run * with.run + rank];
    const int64_t other = (run ^ 1) * with.run;
    int64_t low = 0;
    for (int64_t high = least(width, length - other); low < high;) {
      const int64_t middle = (low + high) / 2;
      if (entries[other + middle] < own) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    place(with, own, line, (run & ~1LL) * with.run, rank + low);
  });
}

}  // namespace plait::cuda
