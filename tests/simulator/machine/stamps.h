// Who touched a word of memory and when, and whether that is ordered before an access made now.
//
// A clock ticks at the start of each thread block, at each barrier and at each __syncwarp. Blocks
// run one after another, so comparing a stamp with the times at which the current launch, block
// and barrier interval began tells whether anything orders the two accesses.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

namespace simulator {

// From the top: 20 bits of time, two flags, and the thread's index in its block.
using Stamp = uint32_t;

inline constexpr Stamp kThreadBits = 0x3ff;
inline constexpr Stamp kWarpBits = 0x3e0;
inline constexpr Stamp kManyLanes = 0x400;  // Several threads of this warp have read the word.
inline constexpr Stamp kManyWarps = 0x800;  // Several warps have.
inline constexpr Stamp kTick = 0x1000;
inline constexpr Stamp kLastTick = ~Stamp{0} - 2 * kTick + 1;

inline constexpr Stamp kUnwritten = 0;
inline constexpr Stamp kLongAgo = 1;        // Written before every launch that is remembered.
inline constexpr Stamp kSplit = ~Stamp{0};  // Each byte of the word has stamps of its own.

template <int kCount>
struct StampVector {
  using Type [[gnu::vector_size(kCount * sizeof(Stamp))]] = Stamp;
};
template <>
struct StampVector<1> {
  using Type = Stamp;
};

template <int kCount>
auto load_stamps(const void* from) {
  typename StampVector<kCount>::Type stamps;
  std::memcpy(&stamps, from, sizeof stamps);
  return stamps;
}

// Of a comparison of stamps or of vectors of them.
template <class Condition>
bool holds_for_all(Condition condition) {
  if constexpr (sizeof condition <= sizeof(Stamp)) {
    return condition;
  } else {
    uint64_t all = ~uint64_t{0};
    for (const uint64_t part :
         std::bit_cast<std::array<uint64_t, sizeof condition / 8>>(condition)) {
      all &= part;
    }
    return all == ~uint64_t{0};
  }
}

// All but is_concurrent are free of branches, so that loops over them vectorise.
struct Ordering {
  Stamp written_from;  // An older write does not count, as in another block's shared memory.
  Stamp launch;
  Stamp block;
  Stamp barrier;
  Stamp now;  // The stamp of the warp's lane 0.

  bool is_concurrent(Stamp earlier, Stamp me) const {
    if (earlier < launch) return false;
    if (earlier < block) return true;
    if (earlier < barrier) return false;
    if (((earlier ^ me) & (kManyWarps | kWarpBits)) != 0) return true;
    return earlier >= now && earlier != me;
  }

  // The common reasons for a write to be visible. If none holds, is_concurrent decides.
  bool is_visible(Stamp writer, Stamp me) const {
    return (writer - written_from < launch - written_from) | (writer - block < barrier - block) |
           (writer == me);
  }

  // Likewise for an access that cannot race with a write made now.
  bool is_past(Stamp earlier, Stamp me) const {
    return (earlier < launch) | (earlier - block < barrier - block) | (earlier == me);
  }

  // A stamp that is concurrent with every later write that `readers` or `me` is concurrent with.
  Stamp add_reader(Stamp readers, Stamp me) const {
    const Stamp many_warps = barrier | kManyWarps;
    const Stamp in_this_warp = ((readers < now) | (readers == me)) ? me : me | kManyLanes;
    const Stamp in_this_block =
        ((readers ^ me) & (kManyWarps | kWarpBits)) ? many_warps : in_this_warp;
    const Stamp unless_other_block = readers < barrier ? me : in_this_block;
    return readers - launch < block - launch ? readers : unless_other_block;
  }
};

}  // namespace simulator
