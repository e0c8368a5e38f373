// One value for each thread of a warp, and sets of those threads.
#pragma once

#include <array>
#include <bit>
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

// A predicate register holds all ones or all zeros in each lane.
inline LaneMask lanes_where(const Lanes<uint32_t>& predicate) {
  LaneMask lanes = 0;
#pragma GCC unroll 1  // GCC vectorises this reduction only while it is still a loop.
  for (int lane = 0; lane < kWarpSize; ++lane) lanes |= predicate[lane] & kLaneBit[lane];
  return lanes;
}

}  // namespace simulator
