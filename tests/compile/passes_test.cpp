// Each rule and pass must fire where it should. random_graph_test.cpp checks that they are right.
#include "support.h"

namespace plait::testing {
namespace {

/// The compiled graph of `body`, whose result must be the eager one.
std::string compiled(const std::function<Tensor(const Tensor&)>& body,
                     CompileOptions options = {.tile = false, .fuse_chains = false}) {
  const Tensor x = Random(9).uniform({50, 6});
  const Function function([&](const Tensors& in) { return Tensors{body(in[0])}; },
                          {.compile = options});
  EXPECT_TRUE(close(function({x})[0], body(x)));
  return function.graph_text();
}

int nodes_in(const std::string& text) { return occurrences(text, " = "); }

TEST(Simplify, SharesEqualNodesAndDropsUnusedOnes) {
  EXPECT_EQ(nodes_in(compiled([](const Tensor& x) {
              sin(x);
              return exp(x) + exp(x);
            })),
            2);
}

TEST(Simplify, DropsIdentitiesAndFactorsOfOne) {
  EXPECT_EQ(nodes_in(compiled([](const Tensor& x) { return exp(1 * stop_gradient(x) / 1); })), 1);
}

TEST(Simplify, MergesViews) {
  EXPECT_EQ(nodes_in(compiled([](const Tensor& x) { return exp(transpose(transpose(x))); })), 1);
  EXPECT_EQ(
      nodes_in(compiled([](const Tensor& x) { return exp(reshape(reshape(x, {-1}), x.shape())); })),
      1);
  EXPECT_EQ(
      occurrences(compiled([](const Tensor& x) { return exp(swapaxes(expand_dims(x, 0), 0, 1)); }),
                  "Transpose"),
      0);
}

TEST(Simplify, ComputesBeforeBroadcastingAndFoldsWhatIsThenConstant) {
  const std::string text =
      compiled([](const Tensor& x) { return x + transpose(exp(transpose(ones_like(x)))); });
  EXPECT_EQ(occurrences(text, "exp"), 0);
  EXPECT_EQ(occurrences(text, "Broadcast"), 0);
}

TEST(Simplify, KeepsAnAdditionOfZeroForItsSign) {
  const Function function([](const Tensors& in) { return Tensors{1 / (in[0] + 0)}; });
  EXPECT_EQ(function({Tensor::from<float>({-0.0F}, {1})})[0].item<float>(), INFINITY);
}

TEST(FuseChains, ElementwiseOpsThatFeedEachOtherAreOneKernel) {
  const std::string text = compiled(
      [](const Tensor& x) { return where(x > 0, exp(x) * x, tanh(x) - sum(x, 1, keep_dims)); },
      {.tile = false});
  EXPECT_THAT(text, HasSubstr("Chain"));
  EXPECT_EQ(nodes_in(text) - occurrences(text, "Constant") - occurrences(text, "Reshape"), 2);
}

TEST(FuseChains, AReductionInBetweenEndsAChain) {
  const std::string text = compiled(
      [](const Tensor& x) {
        const Tensor y = exp(-x);
        return tanh(y / sum(y, 1, keep_dims));
      },
      {.tile = false});
  EXPECT_EQ(occurrences(text, "Chain"), 2);
}

class Training : public ::testing::Test {
 protected:
  using Loss = std::function<Tensor(const Tensor& hidden, const Tensor& weights)>;

  Function step(const Loss& loss) {
    const auto body = [this, loss](const Tensors& in) {
      GradientTape tape;
      tape.start();
      const Tensor value =
          loss(matmul(tanh(matmul(astype(in[0], DType::Float32), first_)), second_), in[1]);
      const Tensors gradients = tape.gradient({value}, {first_, second_});
      first_.assign_sub(gradients[0] * 0.01);
      second_.assign_sub(gradients[1] * 0.01);
      return Tensors{value};
    };
    return Function(body, {.share_leading_axis = true});
  }

  static int64_t extra_bytes(const Function& function, int64_t rows) {
    const Tensors batch = {ones({rows, 2}, DType::Float64), ones({rows, 1})};
    reset_peak();
    const int64_t before = stats().live_bytes;
    function(batch);
    return stats().peak_bytes - before;
  }

  Variable first_{Random(1).uniform({2, 32})};
  Variable second_{Random(2).uniform({32, 8})};
};

TEST_F(Training, ForwardAndBackwardShareOneLoop) {
  const Function function = step([](const Tensor& h, const Tensor&) { return mean(square(h)); });
  EXPECT_LT(extra_bytes(function, 200'000), thread_count() << 19);
  EXPECT_EQ(occurrences(function.graph_text(), "Tiled"), 1);
}

TEST_F(Training, AReductionOfInputsRunsFirstSoThatNothingIsStored) {
  const Function function =
      step([](const Tensor& h, const Tensor& w) { return sum(h * abs(w)) / sum(abs(w)); });
  EXPECT_LT(extra_bytes(function, 200'000), thread_count() << 19);
  EXPECT_EQ(occurrences(function.graph_text(), "Tiled"), 2);
}

TEST_F(Training, AReductionOfActivationsIsABarrier) {
  const Function function =
      step([](const Tensor& h, const Tensor&) { return mean(square(h - mean(h, 0))); });
  EXPECT_GT(extra_bytes(function, 20'000), 20'000 * 32 * 4);
}

TEST_F(Training, ASteadyStepAllocatesOnlyItsOutputAndUpdatesInPlace) {
  const Function function = step([](const Tensor& h, const Tensor&) { return mean(h); });
  const Tensors batch = {ones({1000, 2}), ones({1000, 1})};
  function(batch);
  const std::byte* buffer = second_.value().array().data();
  const int64_t before = stats().live_bytes;
  const Tensors results = function(batch);
  EXPECT_EQ(stats().live_bytes - before, 4);
  EXPECT_EQ(second_.value().array().data(), buffer);
}

TEST(PlanMemory, AChainOfElementwiseOpsNeedsOneBuffer) {
  const auto peak = [](bool plan_memory) {
    const Function function(
        [](const Tensors& in) { return Tensors{sum(exp(-exp(-exp(in[0]))))}; },
        {.compile = {.tile = false, .plan_memory = plan_memory, .fuse_chains = false}});
    const Tensor x = zeros({10'000});
    reset_peak();
    const int64_t before = stats().live_bytes;
    function({x});
    return (stats().peak_bytes - before) / 40'000;
  };
  EXPECT_EQ(peak(true), 1);
  EXPECT_EQ(peak(false), 5);
}

TEST(Tile, ALargeUpdateRunsInPlaceInOneLoop) {
  const Variable w(ones({4096, 256}));
  const Variable m(ones({4096, 256}));
  const Function function([&](const Tensors&) {
    m.assign(m.value() * 0.5 + w);
    w.assign_sub(m.value() * 0.5);
    return Tensors();
  });
  reset_peak();
  const int64_t before = stats().live_bytes;
  function({});
  EXPECT_LT(stats().peak_bytes - before, 1 << 20);
  EXPECT_TRUE(close(w, full({4096, 256}, 0.25, DType::Float32)));
}

TEST(Tile, AnEffectIsNotLostToTheErrorOfALaterNode) {
  for (const bool reads_reduction : {true, false}) {
    int effects = 0;
    const Function function([&](const Tensors& in) {
      const Tensor most = max(in[0]) + 1;
      run_effect([&](std::span<const Array>) { ++effects; },
                 reads_reduction ? Tensors{most} : Tensors{});
      return Tensors{most, sum(take(arange(3), in[0], 0))};
    });
    EXPECT_EQ(function({Tensor::from<int64_t>({0, 2, 1}, {3})})[1].item<int>(), 3);
    EXPECT_THROW(function({Tensor::from<int64_t>({0, 7, 1}, {3})}), IndexError);
    EXPECT_EQ(effects, 2);
  }
}

TEST(Tile, AnEffectHappensOnlyIfNoEarlierNodeFails) {
  const auto ids = [](int64_t last) { return Tensor::from<int64_t>({0, 1, last}, {3}); };
  // With `is_late`, the first lookup's result is needed only by a loop after the second.
  for (const bool is_late : {false, true}) {
    int effects = 0;
    const Function function([&](const Tensors& in) {
      const Tensor before = take(arange(3), in[0], 0);
      run_effect([&](std::span<const Array>) { ++effects; }, {});
      const Tensor after = sum(take(arange(3), in[1], 0));
      return Tensors{is_late ? sum(before * after) : sum(before) + after};
    });
    EXPECT_EQ(function({ids(2), ids(2)})[0].item<int>(), is_late ? 9 : 6);
    EXPECT_THROW(function({ids(7), ids(2)}), IndexError);
    EXPECT_EQ(effects, 1);
    EXPECT_THROW(function({ids(2), ids(7)}), IndexError);
    EXPECT_EQ(effects, 2);
  }
}

TEST(Tile, AnEffectOnTheLossDoesNotPartAGatherFromItsGradient) {
  const auto loops = [](bool prints) {
    const Function step([&](const Tensors& in) {
      const auto loss = [&](const Tensors& tables) {
        Tensor total = sum(square(take_along_axis(tables[0], in[1], 1)));
        if (prints) run_effect([](std::span<const Array>) {}, {total});
        return total;
      };
      return grad(loss, {in[0]});
    });
    step({ones({50, 6}), zeros({50, 1}, DType::Int64)});
    return occurrences(step.graph_text(), "Tiled");
  };
  EXPECT_EQ(loops(true), loops(false));
}

}  // namespace
}  // namespace plait::testing
