// What every kernel uses.
#pragma once

#include "backends/cuda/device/arguments.h"
#include "core/scalar_ops.h"

/// A kernel reads its argument in place, so it can index the arrays in it. It does nothing if it is
/// given a `stop` that holds a fault.
#define PLAIT_KERNEL(name, Arguments, threads)                          \
  __forceinline__ void run_##name(const Arguments& with);               \
  extern "C" __global__ void __launch_bounds__(threads, 1)              \
      name(const __grid_constant__ Arguments with, const Fault* stop) { \
    if (stop == nullptr || stop->site == 0) run_##name(with);           \
  }                                                                     \
  __forceinline__ void run_##name(const Arguments& with)

namespace plait::cuda {

template <class T>
T read(const std::byte* data, int64_t i = 0) {
  return reinterpret_cast<const T*>(data)[i];
}

template <class T>
void write(std::byte* data, int64_t i, T value) {
  reinterpret_cast<T*>(data)[i] = value;
}

inline int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
inline int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

/// Takes the last digit, in base `size`, off `index`.
inline int64_t peel(int64_t& index, int64_t size) {
  const int64_t rest = static_cast<uint64_t>(index) / static_cast<uint64_t>(size);
  const int64_t digit = index - rest * size;
  index = rest;
  return digit;
}

inline int64_t offset_of(const Axes& axes, int64_t index) {
  int64_t offset = 0;
  int axis = 0;
#pragma unroll 1
  for (; axis + 1 < axes.rank; ++axis) offset += peel(index, axes.sizes[axis]) * axes.strides[axis];
  return offset + index * axes.strides[axis];
}

/// Shares [0, count) among the threads of a grid of any size.
template <class Visit>
void for_each_index(int64_t count, const Visit& visit) {
#pragma unroll 1
  for (int64_t i = int64_t{blockIdx.x} * kThreads + threadIdx.x; i < count;
       i += int64_t{gridDim.x} * kThreads) {
    visit(i);
  }
}

/// Shares [0, count) among the blocks, so `visit` may use barriers.
template <class Visit>
void for_each_block(int64_t count, const Visit& visit) {
#pragma unroll 1
  for (int64_t i = blockIdx.x; i < count; i += gridDim.x) visit(i);
}

/// The first report since the host last checked is kept.
inline void report(const Reporter& to, int64_t first, int64_t second) {
  if (atomicCAS(&to.fault->site, 0, to.site) != 0) return;
  to.fault->call = to.call;
  to.fault->first = first;
  to.fault->second = second;
}

/// A number that is ordered as the elements are, with NaN the greatest.
template <class T>
uint64_t key_of(T value) {
  constexpr uint64_t kTop = 1ULL << 63U;
  if constexpr (std::is_floating_point_v<T>) {
    if (is_nan(value)) return ~0ULL;
    using Bits = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
    const uint64_t bits = uint64_t{std::bit_cast<Bits>(value == 0 ? T{0} : value)}
                          << (64 - 8 * sizeof(T));
    return (bits & kTop) != 0 ? ~bits : bits | kTop;
  } else if constexpr (std::is_signed_v<T>) {
    return static_cast<uint64_t>(static_cast<int64_t>(value)) ^ kTop;
  } else {
    return value;
  }
}

inline bool operator<(const SortEntry& a, const SortEntry& b) {
  return a.key < b.key || (a.key == b.key && a.position < b.position);
}

}  // namespace plait::cuda
