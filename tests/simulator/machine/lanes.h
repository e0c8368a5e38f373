// One value for each thread of a warp, and sets of those threads.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace simulator {

inline constexpr int kWarpSize = 32;

template <class T>
struct alignas(32) Lanes : std::array<T, kWarpSize> {};

// Bit i stands for lane i.
using LaneMask = uint32_t;
inline constexpr LaneMask kAllLanes = ~LaneMask{0};

// A table, because a loop that reads it vectorises where one that shifts by the lane does not.
inline constexpr Lanes<LaneMask> kLaneBit = [] {
  Lanes<LaneMask> bits{};
  for (int lane = 0; lane < kWarpSize; ++lane) bits[lane] = LaneMask{1} << lane;
  return bits;
}();

inline int first_lane(LaneMask lanes) { return std::countr_zero(lanes); }

template <class F>
[[gnu::always_inline]] inline void for_each_lane(LaneMask lanes, F visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(first_lane(lanes));
}

// 32 bytes of a register, for the reductions that compilers vectorise badly.
using Chunk [[gnu::vector_size(32), gnu::may_alias]] = uint64_t;

inline uint64_t or_together(Chunk chunk) { return chunk[0] | chunk[1] | chunk[2] | chunk[3]; }

// The bitwise or of `function` over the chunks of its arguments.
template <class F, class T, class... Rest>
[[gnu::always_inline]] inline uint64_t or_of(F function, const Lanes<T>& first,
                                             const Rest&... rest) {
  Chunk result{};
#pragma GCC unroll 8
  for (size_t i = 0; i < sizeof first / sizeof(Chunk); ++i) {
    result |= function(reinterpret_cast<const Chunk*>(&first)[i],
                       reinterpret_cast<const Chunk*>(&rest)[i]...);
  }
  return or_together(result);
}

template <class T>
bool same_bits(const Lanes<T>& a, const Lanes<T>& b) {
  return or_of([](Chunk x, Chunk y) { return x ^ y; }, a, b) == 0;
}

// A predicate register holds all ones or all zeros in each lane.
inline LaneMask lanes_where(const Lanes<uint32_t>& predicate) {
  const uint64_t pairs =
      or_of([](Chunk holds, Chunk bit) { return holds & bit; }, predicate, kLaneBit);
  return static_cast<LaneMask>(pairs | pairs >> 32);
}

}  // namespace simulator
