// What the compiler does for large weights: it keeps them packed, and leaves them whole for small
// batches.
#include "support.h"

namespace plait::testing {
namespace {

TEST(PackedWeights, AreKeptUntilTheyChange) {
  const Variable weights(Random(1).uniform({40, 50}));
  const Function layer([&](const Tensors& in) { return Tensors{matmul(in[0], weights)}; });
  const Tensor x = Random(2).uniform({3, 40});
  const Tensor before = layer({x})[0];

  // A change that plait cannot see shows whether the weights were read again.
  *weights.value().array().data_as<float>() += 1;
  EXPECT_TRUE(close(layer({x})[0], before, 0));

  weights.assign(weights.value() * 2);
  EXPECT_TRUE(close(layer({x})[0], matmul(x, weights)));
}

TEST(PackedWeights, AreNeverStaleWhateverRunsBetweenTheCalls) {
  Random random(3);
  const Variable first(random.uniform({20, 30}));
  const Variable second(random.uniform({30, 20}));
  const auto network = [&](const Tensors& in) {
    return Tensors{matmul(tanh(matmul(in[0], first)), second)};
  };
  const Function predict(network);
  const Function other(
      [&](const Tensors& in) { return Tensors{matmul(in[0], transpose(second))}; });
  const Function train([&](const Tensors& in) {
    first.assign(first.value() * 0.9 + mean(network(in)[0]));
    return Tensors();
  });
  for (int turn = 0; turn < 300; ++turn) {
    const Tensors x = {random.uniform({random.pick<int>({1, 1, 1, 9}), 20})};
    switch (random.between(0, 7)) {
      case 0: second.assign(random.uniform({30, 20})); break;
      case 1: train(x); break;
      case 2: ASSERT_TRUE(close(other(x)[0], matmul(x[0], transpose(second)))); break;
      default: {
        const Tensor actual = predict(x)[0];
        ASSERT_TRUE(close(actual, network(x)[0])) << "turn " << turn;
      }
    }
  }
}

class WideLayers : public ::testing::Test {
 protected:
  static constexpr int64_t kWeightBytes = int64_t{512} * 512 * 4;

  Tensors train(const Tensors& in) const {
    GradientTape tape;
    tape.start();
    const Tensor loss = mean(square(matmul(tanh(matmul(matmul(in[0], narrow_), first_)), second_)));
    const Tensors gradients = tape.gradient({loss}, {first_, second_});
    first_.assign_sub(gradients[0] * 0.01);
    second_.assign_sub(gradients[1] * 0.01);
    return {loss};
  }

  int64_t extra_bytes(int64_t rows) const {
    const Tensor x = ones({rows, 2});
    reset_peak();
    const int64_t before = stats().live_bytes;
    step_({x});
    return stats().peak_bytes - before;
  }

  Tensor narrow_ = Random(1).uniform({2, 512});
  Variable first_{Random(2).uniform({512, 512}) * 0.05};
  Variable second_{Random(3).uniform({512, 512}) * 0.05};
  Function step_{[this](const Tensors& in) { return train(in); }};
};

TEST_F(WideLayers, ASmallBatchMakesNoCopyOrGradientOfAWeight) {
  EXPECT_LT(extra_bytes(8), kWeightBytes / 2 + thread_count() * kWeightBytes / 4);
}

TEST_F(WideLayers, ALargeBatchAfterASmallOneStillRunsInTiles) {
  extra_bytes(8);
  const int64_t some = extra_bytes(600);
  EXPECT_LT(extra_bytes(1800), some + kWeightBytes);
  EXPECT_EQ(step_.trace_count(), 1);
}

TEST_F(WideLayers, EveryBatchGivesTheEagerStep) {
  for (const int rows : {8, 300, 700, 1}) {
    const Tensor x = Random(rows).uniform({rows, 2});
    const Tensors start = {first_.value(), second_.value()};
    train({x});
    const Tensors expected = {first_.value(), second_.value()};
    first_.assign(start[0]);
    second_.assign(start[1]);
    step_({x});
    EXPECT_TRUE(close(first_, expected[0], 1e-7)) << rows;
    EXPECT_TRUE(close(second_, expected[1], 1e-7)) << rows;
  }
}

}  // namespace
}  // namespace plait::testing
