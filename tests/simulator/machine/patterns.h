// The shape of a warp's access to shared memory: its extent and its bank conflicts.
//
// Moving every address by whole words changes neither, and a kernel repeats a few shapes many
// times, so they are worked out once and cached.
#pragma once

#include "machine/access.h"

namespace simulator {

struct Pattern {
  Lanes<int32_t> offsets;  // From the origin, in bytes. Zero in an inactive lane.
  LaneMask lanes;
  int size;
  int64_t begin;  // Of the bytes that it touches, from the origin.
  int64_t end;
  bool is_aligned;  // If the origin is.
  int conflicts;    // How many more passes over the 32 banks it needs than it would with none.
};

class PatternCache {
 public:
  // The result is valid until the next call.
  const Pattern& find(const Lanes<int32_t>& offsets, LaneMask lanes, int size) {
    // A few lanes tell most shapes apart, and are known sooner than a sum of all.
    const uint32_t key = lanes + size + offsets[1] * 3U + offsets[6] * 17U + offsets[16] * 257U +
                         offsets[kWarpSize - 1] * 4099U;
    Pattern& pattern = patterns_[key * 0x9e3779b1U >> 24];  // Fibonacci hashing.
    if (pattern.lanes != lanes || pattern.size != size || !same_bits(pattern.offsets, offsets)) {
      pattern = analyse(offsets, lanes, size);
    }
    return pattern;
  }

 private:
  static Pattern analyse(const Lanes<int32_t>& offsets, LaneMask lanes, int size);

  std::array<Pattern, 256> patterns_{};
};

}  // namespace simulator
