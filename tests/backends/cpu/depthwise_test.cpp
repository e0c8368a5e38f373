#include "backends/cpu/each_target.h"

namespace plait::testing {
namespace {

class Depthwise : public EachTarget {};
INSTANTIATE_TEST_SUITE_P(Targets, Depthwise, all_targets());

TEST_P(Depthwise, IsAConvolutionWithADiagonalKernel) {
  Random random(7);
  for (int turn = 0; turn < 80; ++turn) {
    const DType dtype = turn % 4 == 0 ? DType::Float64 : DType::Float32;
    const int axes = random.between(1, 3);
    const int64_t channels = random.pick<int>({1, 3, 16, 29, axes == 1 ? 251 : 7});
    WindowOptions options{{}, random.pick<Padding>({Padding::Valid, Padding::Same}), {}};
    Ints image = {random.between(1, 2)};
    Ints sizes;
    for (int axis = 0; axis < axes; ++axis) {
      sizes.push_back(axes == 1 ? random.between(1, 7) : random.between(1, 3));
      options.strides.push_back(random.pick<int>({1, 1, 2, 2, 3, 4}));
      options.dilations.push_back(random.pick<int>({1, 1, 1, 2}));
      image.push_back(axes == 1 ? random.between(13, 40) : random.between(5, 18 / axes));
    }
    image.push_back(channels);
    sizes.push_back(channels);
    sizes.push_back(1);
    const Tensor x = random.uniform(image, dtype);
    const Tensor kernel = random.uniform(sizes, dtype);
    const Tensor identity = one_hot(arange(channels), channels, -1, dtype);
    const auto both_ways = [&](bool is_depthwise) {
      GradientTape tape;
      tape.start();
      tape.watch(x);
      tape.watch(kernel);
      const Tensor y =
          is_depthwise ? depthwise_conv(x, kernel, options) : conv(x, kernel * identity, options);
      Tensors results = tape.gradient({sum(square(y))}, {x, kernel});
      results.push_back(y);
      return results;
    };
    const Tensors actual = both_ways(true);
    const Tensors expected = both_ways(false);
    for (size_t i = 0; i < actual.size(); ++i) {
      ASSERT_TRUE(close(actual[i], expected[i], 1e-4)) << "turn " << turn << ", result " << i;
    }
  }
}

}  // namespace
}  // namespace plait::testing
