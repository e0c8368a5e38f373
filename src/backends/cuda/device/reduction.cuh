// Many reductions at once, in an order that depends on their sizes alone.
//
// A `Reducer` has a `State`, its `empty()` value, `merge(a, b)`, and `finish(state)`.
#pragma once

#include "backends/cuda/device/common.cuh"

namespace plait::cuda {

template <Combiner combiner, class T>
struct Total {
  using State = T;
  static T empty() { return identity<combiner, T>(); }
  static T merge(T a, T b) { return apply<opcode_of(combiner)>(a, b); }
  static T finish(T total) { return total; }
};

/// The position of the first extreme.
struct FirstEntry {
  using State = SortEntry;
  template <Combiner combiner, class T>
  static SortEntry of(T value, int64_t position) {
    // NaN is the extreme of either kind.
    const bool is_reversed = combiner == Combiner::Max || is_nan(value);
    return {is_reversed ? ~key_of(value) : key_of(value), position};
  }
  static SortEntry empty() { return {~0ULL, std::numeric_limits<int64_t>::max()}; }
  static SortEntry merge(SortEntry a, SortEntry b) { return a < b ? a : b; }
  static int64_t finish(SortEntry first) { return first.position; }
};

/// `elements_of(result)` gives a function from a position in [0, length) to the `State` there.
template <class Reducer, class ElementsOf>
void reduce_all(const ReducePlan& plan, const ElementsOf& elements_of) {
  using State = typename Reducer::State;
  __shared__ State states[kThreads];
  const int thread = threadIdx.x;
  const int results_in_block = kThreads / plan.lanes;
  const int lane = plan.lanes_are_adjacent ? thread % plan.lanes : thread / results_in_block;
  const int slot = plan.lanes_are_adjacent ? thread / plan.lanes : thread % results_in_block;
  const int next_lane = plan.lanes_are_adjacent ? 1 : results_in_block;

  for_each_block(divide_up(plan.results, results_in_block) * plan.splits, [&](int64_t block) {
    const int64_t split = peel(block, plan.splits);
    const int64_t result = block * results_in_block + slot;
    State state = Reducer::empty();
    if (result < plan.results) {
      const auto element = elements_of(result);
#pragma unroll 1
      for (int64_t i = split * plan.lanes + lane; i < plan.length; i += plan.splits * plan.lanes) {
        state = Reducer::merge(state, element(i));
      }
    }
    // A lane writes once, when it drops out, so one barrier serves each round.
#pragma unroll 1
    for (int half = plan.lanes / 2; half > 0; half /= 2) {
      if (lane >= half && lane < 2 * half) states[thread] = state;
      __syncthreads();
      if (lane < half) state = Reducer::merge(state, states[thread + half * next_lane]);
    }
    if (lane == 0 && result < plan.results) {
      if (plan.splits > 1) {
        write(plan.partials, result * plan.splits + split, state);
      } else {
        write(plan.out, result, Reducer::finish(state));
      }
    }
    __syncthreads();
  });
}

/// The second launch of a split reduction. Its `length` is the first one's `splits`.
template <class Reducer>
void merge_all(const ReducePlan& plan) {
  reduce_all<Reducer>(plan, [&](int64_t result) {
    return [&, result](int64_t split) {
      return read<typename Reducer::State>(plan.partials, result * plan.length + split);
    };
  });
}

}  // namespace plait::cuda
