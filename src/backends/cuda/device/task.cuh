// What generated kernels are made of. Each task of a launch is a function of its `Task`.
#pragma once

#include "backends/cuda/device/common.cuh"

namespace plait::cuda {

/// Addresses, sizes and the bits of the host's scalars. As pointers, they tell the compiler that
/// what they lead to is global memory.
template <int kCount>
struct Words {
  std::byte* at[kCount];
};

struct Task {
  std::byte* const* words;
  /// Counted among the task's own.
  int block;
  int blocks;

  template <class T>
  T* array(int word) const {
    return reinterpret_cast<T*>(words[word]);
  }
  template <class T = int64_t>
  T number(int word) const {
    return std::bit_cast<T>(words[word]);
  }
  Reporter reporter(int word) const {
    const auto both = number<uint64_t>(word + 1);
    return {array<Fault>(word), static_cast<int>(both), static_cast<int>(both >> 32U)};
  }

  /// Shares [0, count) among groups of `kWidth` neighbouring threads.
  template <int kWidth = 1, class Visit>
  void for_each(int64_t count, const Visit& visit) const {
    constexpr int64_t kGroups = kThreads / kWidth;
#pragma unroll 1
    for (int64_t i = block * kGroups + threadIdx.x / kWidth; i < count; i += blocks * kGroups) {
      visit(i);
    }
  }
};

/// Gives this block's task, and its `kind`. The words begin with an entry for each task.
inline Task find_task(std::byte* const* words, int& kind) {
  int first_block = 0;
#pragma unroll 1
  for (int i = 0;; ++i) {
    const auto entry = std::bit_cast<TaskEntry>(words[i]);
    kind = entry.kind;
    if (blockIdx.x < entry.end_block) {
      return {words + entry.first_word, static_cast<int>(blockIdx.x) - first_block,
              entry.end_block - first_block};
    }
    first_block = entry.end_block;
  }
}

/// An element's index along each axis.
template <int kRank>
class Position {
 public:
  /// The sizes are the task's words from `sizes` on.
  Position(const Task& task, int sizes, int64_t index) : task_(task) {
#pragma unroll
    for (int axis = kRank - 1; axis > 0; --axis)
      indices_[axis] = peel(index, task.number(sizes + axis));
    indices_[0] = index;
  }

  /// Under the strides that are the task's words from `strides` on.
  int64_t offset(int strides) const {
    int64_t sum = 0;
#pragma unroll
    for (int axis = 0; axis < kRank; ++axis) sum += indices_[axis] * task_.number(strides + axis);
    return sum;
  }

 private:
  const Task& task_;
  int64_t indices_[kRank + 1];
};

}  // namespace plait::cuda
