#include "core/loop_nest.h"

#include <algorithm>

namespace plait {

void LoopNest::add(const Loop& loop) {
  if (loop.size == 1) return;
  if (depth_ > 0) {
    Loop& outer = loops_[depth_ - 1];
    if (std::equal(outer.strides.begin(), outer.strides.end(), loop.strides.begin(),
                   [&](int64_t whole, int64_t step) { return whole == step * loop.size; })) {
      outer = {outer.size * loop.size, loop.strides};
      return;
    }
  }
  loops_.at(depth_++) = loop;
}

LoopNest::Loop LoopNest::pop() { return depth_ == 0 ? Loop{} : loops_[--depth_]; }

int64_t LoopNest::count() const {
  int64_t iterations = 1;
  for (int axis = 0; axis < depth_; ++axis) iterations *= loops_[axis].size;
  return iterations;
}

}  // namespace plait
