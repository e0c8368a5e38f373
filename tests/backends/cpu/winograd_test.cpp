#include <limits>

#include "backends/cpu/each_target.h"

namespace plait::testing {
namespace {

constexpr auto kSame = Padding::Same;

class Winograd : public EachTarget {};
INSTANTIATE_TEST_SUITE_P(Targets, Winograd, all_targets());

TEST_P(Winograd, IsCloseToTheConvolutionInFloat64) {
  Random random(1);
  for (int turn = 0; turn < 8; ++turn) {
    const int64_t channels = random.pick<int>({16, 21, 64});
    const double limit = std::sqrt(1.0 / static_cast<double>(channels));
    const Variable kernel(random.uniform({3, 3, channels, random.pick<int>({16, 35, 128})},
                                         DType::Float32, -limit, limit));
    const WindowOptions options{.padding = turn % 2 == 0 ? kSame : Padding::Valid};
    const Function function(
        [&](const Tensors& in) { return Tensors{conv(in[0], kernel, options)}; });
    const Tensor x = random.uniform({1, random.between(15, 21), random.between(15, 21), channels});
    const Tensor exact = conv(astype(x, DType::Float64), astype(kernel, DType::Float64), options);
    ASSERT_TRUE(close(astype(function({x})[0], DType::Float64), exact, 2e-5)) << "turn " << turn;
    ASSERT_THAT(function.graph_text(), HasSubstr("WinogradConvolve"));
  }
}

TEST_P(Winograd, KeepsAnInfinityOrANaNToItsOwnWindows) {
  Random random(2);
  const Variable kernel(random.uniform({3, 3, 16, 16}, DType::Float32, -0.2, 0.2));
  const auto block = [&](const Tensors& in) {
    return Tensors{relu(conv(in[0], kernel, {.padding = kSame}) + tanh(in[0]))};
  };
  const Function function(block);
  for (const double odd : {std::numeric_limits<double>::infinity(), std::nan(""), 3e38}) {
    std::vector<double> values = random.uniform({1, 16, 16, 16}).to_vector<double>();
    values[(5 * 16 + 6) * 16] = odd;
    const Tensors x = {astype(Tensor::from(values, {1, 16, 16, 16}), DType::Float32)};
    const Tensor actual = function(x)[0];
    EXPECT_TRUE(close(actual, block(x)[0], 1e-4)) << odd;
  }
  EXPECT_THAT(function.graph_text(), HasSubstr("WinogradConvolve"));
}

TEST_P(Winograd, LeavesZeroWhereAWholeWindowIsZero) {
  Random random(3);
  const Variable kernel(random.uniform({3, 3, 16, 16}));
  const Function function([&](const Tensors& in) { return Tensors{conv(in[0], kernel)}; });
  for (int hole = 0; hole < 8; ++hole) {
    const Tensor is_far = abs(arange(18) - 3 - hole) > 1;
    const Tensor mask = reshape(is_far, {18, 1, 1}) | reshape(is_far, {18, 1});
    const Tensor x = where(mask, random.uniform({1, 18, 18, 16}), 0);
    EXPECT_TRUE(close(function({x})[0] == 0, conv(x, kernel) == 0)) << hole;
  }
  EXPECT_THAT(function.graph_text(), HasSubstr("WinogradConvolve"));
}

TEST_P(Winograd, CountsExactlyWithAFilterOfOnes) {
  const Variable kernel(ones({3, 3, 16, 16}));
  const Function function([&](const Tensors& in) { return Tensors{conv(in[0], kernel)}; });
  const Tensor mask = astype(Random(4).uniform({1, 18, 18, 16}) > 0, DType::Float32);
  EXPECT_TRUE(close(function({mask})[0], conv(mask, kernel), 0));
}

TEST(WinogradsMethod, IsNotForAConvolutionThatIsDifferentiated) {
  const Variable kernel(Random(5).uniform({3, 3, 16, 16}));
  for (const bool pools : {false, true}) {
    const auto saliency = [&](const Tensors& in) {
      GradientTape tape;
      tape.start();
      tape.watch(in[0]);
      const Tensor y = conv(in[0], kernel);
      return tape.gradient({sum(pools ? max_pool(y, {2}, {}) : max(y, {1, 2}))}, {in[0]});
    };
    const Function function(saliency);
    const Tensors flat = {ones({1, 18, 18, 16}) * 0.3};
    EXPECT_TRUE(close(function(flat)[0], saliency(flat)[0], 1e-4));
    EXPECT_EQ(occurrences(function.graph_text(), "Winograd"), 0);
  }
}

TEST(WinogradsMethod, IsNotForConstantOrTrainedFiltersAndCanBeSwitchedOff) {
  const Tensor x = ones({1, 16, 16, 16});
  const Variable kernel(ones({3, 3, 16, 16}));
  const auto uses_it = [&](const std::function<Tensor()>& filter, CompileOptions options = {}) {
    const Function function([&](const Tensors& in) { return Tensors{conv(in[0], filter())}; },
                            {.compile = options});
    function({x});
    return occurrences(function.graph_text(), "WinogradConvolve") > 0;
  };
  const auto frozen = [&] { return kernel.value(); };
  EXPECT_TRUE(uses_it(frozen));
  EXPECT_FALSE(uses_it(frozen, {.winograd = false}));
  EXPECT_FALSE(uses_it([] { return ones({3, 3, 16, 16}); }));
  EXPECT_FALSE(uses_it([&] {
    kernel.assign(kernel.value() * 2);
    return kernel.value();
  }));
  setenv("PLAIT_WINOGRAD", "0", 1);
  EXPECT_FALSE(uses_it(frozen));
  unsetenv("PLAIT_WINOGRAD");
}

}  // namespace
}  // namespace plait::testing
