// Compiled convolutions read their patches in the image. Eager ones make them, and are the oracle.
#include "backends/cpu/each_target.h"

namespace plait::testing {
namespace {

/// The result, and the gradients of the image and the kernel. `barrier` centres the result on its
/// mean over the batch, as batch normalisation does.
Tensors convolve_both_ways(const Tensor& given, const Tensor& kernel, const WindowOptions& options,
                           bool barrier = false) {
  GradientTape tape;
  tape.start();
  tape.watch(given);
  tape.watch(kernel);
  const Tensor y = conv(given, kernel, options);
  const Tensor loss = sum(sin(barrier ? y - mean(y, 0) : y));
  const Tensors gradients = tape.gradient({loss}, {given, kernel});
  return {y, gradients[0], gradients[1]};
}

class Convolution : public EachTarget {};
INSTANTIATE_TEST_SUITE_P(Targets, Convolution, all_targets());

TEST_P(Convolution, GivesTheEagerAnswerForAnyWindow) {
  Random random(5);
  for (int turn = 0; turn < 40; ++turn) {
    const DType dtype = turn % 4 == 0 ? DType::Float64 : DType::Float32;
    const int axes = random.between(1, 3);
    WindowOptions options{{}, random.pick<Padding>({Padding::Valid, Padding::Same}), {}};
    Ints image = {random.between(1, 3)};
    Ints sizes;
    for (int axis = 0; axis < axes; ++axis) {
      sizes.push_back(random.between(axis == 0 ? 2 : 1, 3));
      options.strides.push_back(random.between(1, 2));
      options.dilations.push_back(options.strides.back() == 1 ? random.between(1, 2) : 1);
      image.push_back(random.between(5, 18 / axes));
    }
    image.push_back(random.pick<int>({1, 3, 10, axes == 1 ? 128 : 5}));
    sizes.push_back(image.back());
    sizes.push_back(random.pick<int>({8, 13, 40}));
    const Tensor kernel = random.uniform(sizes, dtype, -0.1, 0.1);
    const Tensor x = random.uniform(image, dtype);
    // The transposes leave an image whose channels are not adjacent.
    const auto body = [&](const Tensors& in) {
      return convolve_both_ways(turn % 2 == 0 ? in[0] : swapaxes(in[0], 1, -1), kernel, options);
    };
    const Tensors in = {turn % 2 == 0 ? x : swapaxes(x, 1, -1) + 0};
    const Function function(body, {.compile = {.tile_rows = turn % 3}});
    const Tensors actual = function(in);
    const Tensors expected = body(in);
    for (size_t i = 0; i < actual.size(); ++i) {
      ASSERT_TRUE(close(actual[i], expected[i], 1e-4)) << "turn " << turn << ", result " << i;
    }
    ASSERT_EQ(occurrences(function.graph_text(), "Convolve"), 3) << function.graph_text();
  }
}

TEST(LargeImages, HaveTheirGradientFoldedInBands) {
  Random random(6);
  const Tensor kernel = random.uniform({3, 3, 16, 8}, DType::Float32, -0.1, 0.1);
  const auto body = [&](const Tensors& in) {
    return convolve_both_ways(in[0], kernel, {.padding = Padding::Same});
  };
  const Tensors in = {random.uniform({2, 67, 64, 16})};
  EXPECT_TRUE(close(Function(body)(in)[1], body(in)[1], 1e-4));
}

TEST(Patches, AreNotStoredAcrossABarrier) {
  const Tensor kernel = ones({5, 5, 8, 8});
  const Function function([&](const Tensors& in) {
    const Tensor hidden = conv(in[0], kernel, {.padding = Padding::Same});
    return convolve_both_ways(hidden, kernel * 2, {.padding = Padding::Same}, true);
  });
  const Tensor x = ones({128, 8, 8, 8});
  reset_peak();
  const int64_t before = stats().live_bytes;
  function({x});
  EXPECT_THAT(function.graph_text(), ::testing::Not(HasSubstr("Unfold")));
  // The patches alone would be 25 times the images.
  EXPECT_LT(stats().peak_bytes - before, 12 * x.array().layout().bytes());
}

}  // namespace
}  // namespace plait::testing
