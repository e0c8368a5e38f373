// A thread block's shared memory.
//
// Loads far outnumber stores, and most loads are followed by a barrier before any store to the same
// words. So a load is only logged, and stamps its words if such a store comes first.
#pragma once

#include <vector>

#include "machine/patterns.h"
#include "machine/storage.h"

namespace simulator {

class SharedMemory {
 public:
  SharedMemory();

  // The addresses must be aligned and in range.
  void access(const Access& access, const Ordering& order);
  // Loads `kWords` words for every lane from its address, if that is plainly sound: all
  // are aligned, within `size` bytes, and were written before the last barrier.
  template <int kWords>
  bool try_load(const Lanes<uint32_t>& addresses, void* values, size_t size, const Ordering& order);

  // At a barrier or the start of a block, after which no earlier load can race.
  void drop_log() { logged_ = 0; }
  void forget_stamps(Stamp written_from);

  int64_t accesses() const { return accesses_; }
  int64_t bank_conflicts() const { return bank_conflicts_; }

 private:
  struct Extent {
    int32_t begin;
    int32_t end;
  };

  struct LoggedLoad {
    Lanes<uint32_t> addresses;
    int size;
    Stamp now;
  };

  static constexpr size_t kMaxLoggedLoads = 4096;

  void stamp_logged_loads(Extent stored, Ordering order);

  Storage storage_;
  PatternCache patterns_;
  int64_t accesses_ = 0;
  int64_t bank_conflicts_ = 0;
  size_t logged_ = 0;
  std::vector<Extent> extents_;  // Of the logged loads. Apart from them, since stores scan it.
  std::vector<LoggedLoad> loads_;
};

template <int kWords>
[[gnu::always_inline]] inline bool SharedMemory::try_load(const Lanes<uint32_t>& addresses,
                                                          void* values, size_t size,
                                                          const Ordering& order) {
  constexpr int kSize = kWords * kWord;
  const uint32_t origin = addresses[0];
  Lanes<int32_t> offsets;
  for (int lane = 0; lane < kWarpSize; ++lane) offsets[lane] = addresses[lane] - origin;
  const Pattern& pattern = patterns_.find(offsets, kAllLanes, kSize);
  const int64_t begin = origin + pattern.begin;
  const int64_t end = origin + pattern.end;
  if (!pattern.is_aligned || origin % kSize != 0 || begin < 0 || end > static_cast<int64_t>(size) ||
      logged_ == kMaxLoggedLoads) {
    return false;
  }
  const size_t entry = logged_;
  if (!storage_.try_load_unstamped<kWords>(values, origin, offsets, order)) return false;
  ++accesses_;
  bank_conflicts_ += pattern.conflicts;
  extents_[entry] = {static_cast<int32_t>(begin), static_cast<int32_t>(end)};
  LoggedLoad& load = loads_[entry];
  load.addresses = addresses;
  load.size = kSize;
  load.now = order.now;
  logged_ = entry + 1;
  return true;
}

}  // namespace simulator
