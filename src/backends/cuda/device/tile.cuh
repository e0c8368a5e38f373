// What a block does to a tile of rows, whose values lie in its shared memory. All its threads call
// these together.
#pragma once

#include "backends/cuda/device/indices.cuh"
#include "backends/cuda/device/reduction.cuh"
#include "backends/cuda/device/task.cuh"

namespace plait::cuda {

/// `threadIdx.x`, read again at each use. The compiler would otherwise keep the addresses of every
/// loop in registers from one tile to the next, and spill.
inline unsigned fresh_thread_index() {
  unsigned index;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(index));
  return index;
}

/// `kUnrolled` elements of each thread are on their way from memory at once.
template <int kUnrolled = 1, class Visit>
void for_each_in_tile(unsigned count, const Visit& visit) {
#pragma unroll kUnrolled
  for (unsigned i = fresh_thread_index(); i < count; i += kThreads) visit(i);
}

template <class State>
State from_lane_after(State state, int distance) {
  uint32_t words[(sizeof(State) + 3) / 4] = {};
  memcpy(words, &state, sizeof(state));
#pragma unroll
  for (uint32_t& word : words) word = __shfl_down_sync(~0U, word, distance);
  memcpy(&state, words, sizeof(state));
  return state;
}

/// Gives `put` each of `results` reductions, which `kLanes` neighbours of a warp share.
template <class Reducer, int kLanes, class Element, class Put>
void reduce_in_tile(unsigned results, unsigned length, const Element& element, const Put& put) {
  const unsigned lane = fresh_thread_index() % kLanes;
#pragma unroll 1
  for (unsigned first = 0; first < results; first += kThreads / kLanes) {
    const unsigned result = first + fresh_thread_index() / kLanes;
    auto state = Reducer::empty();
    if (result < results) {
#pragma unroll 2
      for (unsigned i = lane; i < length; i += kLanes)
        state = Reducer::merge(state, element(result, i));
    }
#pragma unroll
    for (int half = kLanes / 2; half > 0; half /= 2) {
      state = Reducer::merge(state, from_lane_after(state, half));
    }
    if (lane == 0 && result < results) put(result, Reducer::finish(state));
  }
}

/// `kCount` reductions over all of a block's tiles, in its registers. `kLanes` threads share each.
/// Sums of float32 are kept in float64 from tile to tile, so that many tiles lose no digits.
template <Combiner combiner, class T, int kCount, int kLanes>
class Totals {
 public:
  Totals() {
#pragma unroll
    for (Wide& total : totals_) total = identity<combiner, Wide>();
  }

  template <class Element>
  void add(unsigned length, const Element& element) {
    for_each_own([&](unsigned result, Wide& total) {
      T part = identity<combiner, T>();
#pragma unroll 2
      for (unsigned i = lane(); i < length; i += kLanes) {
        part = Total<combiner, T>::merge(part, element(result, i));
      }
      total = Total<combiner, Wide>::merge(total, part);
    });
  }

  /// `shared` has eight bytes for each thread, which nothing else is using.
  void store(T* out, std::byte* shared) {
    auto* others = reinterpret_cast<Wide*>(shared);
#pragma unroll 1
    for (int half = kLanes / 2; half > 0; half /= 2) {
      if (lane() >= half && lane() < 2 * half) others[fresh_thread_index()] = totals_[0];
      __syncthreads();
      if (lane() < half) {
        totals_[0] =
            Total<combiner, Wide>::merge(totals_[0], others[fresh_thread_index() + half * kCount]);
      }
    }
    if (kLanes > 1) __syncthreads();
    for_each_own([&](unsigned result, Wide total) {
      if (lane() == 0) out[result] = static_cast<T>(total);
    });
  }

 private:
  using Wide = std::conditional_t<std::is_same_v<T, float> && combiner == Combiner::Sum, double, T>;
  static constexpr int kOwn = (kCount + kThreads - 1) / kThreads;

  static unsigned lane() { return fresh_thread_index() / kCount; }

  template <class Visit>
  void for_each_own(const Visit& visit) {
#pragma unroll
    for (int i = 0; i < kOwn; ++i) {
      const unsigned result = fresh_thread_index() % kCount + i * kThreads;
      if (lane() < kLanes && result < kCount) visit(result, totals_[i]);
    }
  }

  Wide totals_[kOwn];
};

}  // namespace plait::cuda
