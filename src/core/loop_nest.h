// Nested loops that step several operands together, each by its own strides.
#pragma once

#include <array>
#include <cstddef>

#include "core/strides.h"

namespace plait {

class LoopNest {
 public:
  static constexpr int kMaxOperands = 4;
  using Pointers = std::array<std::byte*, kMaxOperands>;
  /// In bytes.
  using Strides = std::array<int64_t, kMaxOperands>;

  struct Loop {
    int64_t size = 1;
    Strides strides{};
  };

  /// Adds a loop inside those so far. It is dropped or merged into the last where that is the same.
  void add(const Loop& loop);
  /// Removes the innermost loop and returns it; a loop of one iteration if there is none.
  Loop pop();

  int depth() const { return depth_; }
  int64_t count() const;

  /// Calls `visit(pointers)` for the iterations in `range`, counted in row-major order.
  template <class Visit>
  void for_each(Pointers pointers, Range range, const Visit& visit) const {
    if (range.size() <= 0) return;
    if (depth_ == 0) return visit(pointers);
    std::array<int64_t, kMaxRank> index{};
    int64_t rest = range.begin;
    for (int axis = depth_ - 1; rest > 0; rest /= loops_[axis--].size) {
      index[axis] = rest % loops_[axis].size;
      advance(pointers, loops_[axis].strides, index[axis]);
    }
    for (int64_t left = range.size();;) {
      visit(pointers);
      if (--left == 0) return;
      int axis = depth_ - 1;
      for (; ++index[axis] == loops_[axis].size; index[axis--] = 0) {
        advance(pointers, loops_[axis].strides, 1 - loops_[axis].size);
      }
      advance(pointers, loops_[axis].strides, 1);
    }
  }

  static void advance(Pointers& pointers, const Strides& strides, int64_t iterations) {
    for (int i = 0; i < kMaxOperands; ++i) pointers[i] += strides[i] * iterations;
  }

 private:
  std::array<Loop, kMaxRank> loops_;
  int depth_ = 0;
};

}  // namespace plait
