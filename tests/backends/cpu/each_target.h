// A fixture that runs a test on each instruction set that the machine has.
#pragma once

#include "backends/cpu/simd/loops.h"
#include "support.h"

namespace plait::testing {

class EachTarget : public ::testing::TestWithParam<size_t> {
 protected:
  void SetUp() override { cpu::set_active_loops(cpu::runnable_tables()[GetParam()]); }
  void TearDown() override { cpu::set_active_loops(cpu::runnable_tables().front()); }
};

inline auto all_targets() { return ::testing::Range(size_t{0}, cpu::runnable_tables().size()); }

/// The same values, laid out at random: as they are, transposed, reversed, or in a wider array.
inline Tensor with_random_strides(const Tensor& x, Random& random) {
  if (x.rank() == 0) return x;
  const auto dense = [](const Tensor& view) {
    return astype(Tensor::from(view.to_vector<double>(), view.array().sizes()), view.dtype());
  };
  const int axis = random.between(0, x.rank() - 1);
  switch (random.between(0, 4)) {
    case 0: return transpose(dense(transpose(x)));
    case 1: return flip(dense(flip(x, axis)), axis);
    case 2: return slice(concatenate({x, x}, axis), axis, x.shape()[axis], x.shape()[axis]);
    default: return x;
  }
}

}  // namespace plait::testing
