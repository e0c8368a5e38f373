// Layers, losses and optimizers against their formulas, worked out on plain numbers.
#include "support.h"

namespace plait::testing {
namespace {

Tensor floats(const std::vector<float>& values, const Ints& sizes) {
  return Tensor::from(values, sizes);
}

TEST(Layers, DenseAndConvolutionStartWithinGlorotsLimit) {
  const nn::Keys keys(0);
  const auto widest = [](const nn::Layer& layer) {
    return max(abs(layer.variables()[0])).item<double>();
  };
  EXPECT_NEAR(widest(nn::dense(keys, 100, 50)), std::sqrt(6.0 / 150), 1e-3);
  EXPECT_NEAR(widest(nn::convolution(keys, {3, 3}, 20, 30)), std::sqrt(6.0 / 450), 1e-3);
  EXPECT_FALSE(close(nn::dense(keys, 3, 3).variables()[0], nn::dense(keys, 3, 3).variables()[0]));
}

TEST(Layers, ComputeTheirFormulas) {
  const nn::Keys keys(0);
  const nn::Layer dense = nn::dense(keys, 2, 1, relu);
  dense.variables()[0].assign(floats({1, -2}, {2, 1}));
  dense.variables()[1].assign(floats({0.5}, {1}));
  EXPECT_THAT(dense(floats({3, 1, 0, 1}, {2, 2})).to_vector<float>(), ElementsAre(1.5, 0));
  EXPECT_THAT(message_of<ValueError>([&] { dense(ones({2, 3})); }), HasSubstr("is not 2"));

  const nn::Layer filter = nn::convolution(keys, {2}, 1, 1, {}, {.padding = Padding::Same});
  filter.variables()[0].assign(floats({1, 10}, {2, 1, 1}));
  EXPECT_THAT(filter(floats({1, 2, 3}, {1, 3, 1})).to_vector<float>(), ElementsAre(21, 32, 3));

  const nn::Layer table = nn::embedding(keys, 3, 1);
  table.variables()[0].assign(floats({5, 6, 7}, {3, 1}));
  EXPECT_THAT(table(Tensor::from(std::vector{2, 0}, {2})).to_vector<float>(), ElementsAre(7, 5));

  EXPECT_TRUE(close(nn::layer_norm(2, 3)(floats({1, 3}, {1, 2})), floats({-0.5, 0.5}, {1, 2})));
  EXPECT_EQ(nn::sequential({dense, table, dense}).variables().size(), 3);
}

TEST(Layers, BatchNormLearnsItsMomentsOnlyInTraining) {
  const nn::Layer layer = nn::batch_norm(1, 0.5, 0);
  const Tensor x = floats({0, 6}, {2, 1});
  EXPECT_TRUE(close(layer(x), x));
  EXPECT_TRUE(close(layer(x, nn::Mode::Training), floats({-1, 1}, {2, 1})));
  layer(zeros({0, 1}), nn::Mode::Training);
  EXPECT_TRUE(close(layer(x), (x - 1.5) / std::sqrt(5.0)));
  EXPECT_EQ(layer.trainable_variables().size(), 2);
}

TEST(Layers, DropoutDrawsAfreshOnEachCallOfATrace) {
  const nn::Layer layer = nn::dropout(nn::Keys(3), 0.25);
  const Function train(
      [&](const Tensors& in) { return Tensors{layer(in[0], nn::Mode::Training)}; });
  const Tensor x = ones({4000});
  const Tensor first = train({x})[0];
  EXPECT_NEAR(mean(first == 0).item<double>(), 0.25, 0.03);
  EXPECT_NEAR(mean((first == 0) & (train({x})[0] == 0)).item<double>(), 0.0625, 0.02);
  EXPECT_TRUE(close(layer(x), x));
}

TEST(Losses, AreMeansOverTheExamples) {
  const Tensor target = floats({0, 1}, {2, 1});
  const Tensor given = floats({0.5, 4}, {2, 1});
  EXPECT_FLOAT_EQ(nn::mean_squared_error(target, given).item<float>(), (0.25 + 9) / 2);
  EXPECT_FLOAT_EQ(nn::mean_absolute_error(target, given).item<float>(), (0.5 + 3) / 2);
  EXPECT_FLOAT_EQ(nn::huber_loss(target, given).item<float>(), (0.125 + 2.5) / 2);
  EXPECT_NEAR(nn::sigmoid_cross_entropy(target, given).item<double>(),
              (std::log1p(std::exp(0.5)) + std::log1p(std::exp(-4))) / 2, 1e-6);
  const Tensor logits = floats({0, 1, 2, 0}, {2, 2});
  const double entropy = (std::log1p(std::exp(-1)) + std::log1p(std::exp(2))) / 2;
  EXPECT_NEAR(
      nn::softmax_cross_entropy(Tensor::from(std::vector{1, 1}, {2}), logits).item<double>(),
      entropy, 1e-6);
  EXPECT_NEAR(nn::softmax_cross_entropy(floats({0, 1, 0, 1}, {2, 2}), logits).item<double>(),
              entropy, 1e-6);
  EXPECT_THROW(nn::mean_squared_error(ravel(target), given), ValueError);
}

TEST(Losses, OfIntegersDoNotWrap) {
  const Tensor dark = full({2}, 10, DType::UInt8);
  const Tensor light = full({2}, 200, DType::UInt8);
  EXPECT_EQ(nn::mean_absolute_error(light, dark).item<float>(), 190);
  EXPECT_EQ(nn::mean_squared_error(dark, light).item<float>(), 190 * 190);
}

/// Five steps down w * w from w = 1, traced. `change` takes the gradient and the step.
void expect_descent(const std::function<nn::Optimizer(nn::Variables)>& make,
                    const std::function<double(double, int)>& change) {
  const Variable weight(ones({}));
  const Variable unused(ones({}));
  const nn::Optimizer optimizer = make({weight, unused});
  const Function step(
      [&](const Tensors&) { return Tensors{optimizer.minimize([&] { return square(weight); })}; });
  double expected = 1;
  for (int i = 1; i <= 5; ++i) {
    step({});
    expected += change(2 * expected, i);
    EXPECT_NEAR(weight.value().item<double>(), expected, 1e-5);
  }
  optimizer.learning_rate().assign(0.5);
  step({});
  EXPECT_EQ(step.trace_count(), 1);
  EXPECT_EQ(unused.value().item<double>(), 1);
}

TEST(Optimizers, FollowTheirRules) {
  expect_descent([](const auto& all) { return nn::sgd(all, 0.1); },
                 [](double g, int) { return -0.1 * g; });
  expect_descent([](const auto& all) { return nn::sgd(all, 0.1, 0.9); },
                 [speed = 0.0](double g, int) mutable { return speed = 0.9 * speed - 0.1 * g; });
  expect_descent(
      [](const auto& all) { return nn::adagrad(all, 0.1); },
      [total = 0.1](double g, int) mutable { return -0.1 * g / std::sqrt(total += g * g); });
  expect_descent([](const auto& all) { return nn::adam(all, 0.1); },
                 [first = 0.0, second = 0.0](double g, int step) mutable {
                   first = 0.9 * first + 0.1 * g;
                   second = 0.999 * second + 0.001 * g * g;
                   return -0.1 * first / (1 - std::pow(0.9, step)) /
                          std::sqrt(second / (1 - std::pow(0.999, step)));
                 });
}

TEST(Optimizers, AdamMovesWeightsOfSixteenBits) {
  for (const DType dtype : {DType::Float16, DType::BFloat16}) {
    const Variable weight(ones({}, dtype));
    nn::adam({weight}, 0.25).minimize([&] { return square(weight); });
    // Adam's first step is as long as its rate.
    EXPECT_NEAR(weight.value().item<double>(), 0.75, 0.01);
  }
}

TEST(Optimizers, RefuseALossThatIgnoresTheWeights) {
  const nn::Optimizer optimizer = nn::sgd({Variable(ones({2}))});
  EXPECT_THAT(message_of<ValueError>([&] { optimizer.minimize([] { return ones({}); }); }),
              HasSubstr("none of the weights"));
  EXPECT_THROW(optimizer.apply({ones({})}), ValueError);
}

TEST(Optimizers, RefuseAWeightThatIsListedTwice) {
  const Variable shared(ones({2}));
  EXPECT_THAT(message_of<ValueError>([&] {
                nn::sgd({shared, Variable(ones({2})), shared});
              }),
              HasSubstr("weight 2 ('') is listed twice"));
}

TEST(Settings, ThatWouldRuinTheWeightsAreRefused) {
  const nn::Variables weights = {Variable(ones({2}))};
  const std::function<void(double)> uses[] = {
      [&](double bad) { nn::sgd(weights, bad); },
      [&](double bad) { nn::sgd(weights, 0.1, bad); },
      [&](double bad) { nn::adam(weights, 0.1, bad); },
      [&](double bad) { nn::adam(weights, 0.1, 0.9, bad); },
      [&](double bad) { nn::adam(weights, 0.1, 0.9, 0.99, bad); },
      [&](double bad) { nn::adagrad(weights, 0.1, bad); },
      [&](double bad) { nn::adagrad(weights, 0.1, 0.1, bad); },
      [](double bad) { nn::batch_norm(2, bad); },
      [](double bad) { nn::batch_norm(2, 0.9, bad); },
      [](double bad) { nn::layer_norm(2, bad); },
      [](double bad) { nn::dropout(nn::Keys(0), bad); },
      [](double bad) { nn::huber_loss(ones({2}), ones({2}), bad); },
  };
  for (const auto& use : uses) {
    EXPECT_NO_THROW(use(0.5));
    for (const double bad : {-0.5, std::nan("")}) EXPECT_THROW(use(bad), ValueError);
  }
  EXPECT_THAT(message_of<ValueError>([&] { nn::adam(weights, 0.1, 1); }), HasSubstr("below 1"));
}

TEST(Optimizers, SgdAndAdagradUpdateOnlyAnEmbeddingsRowsUsed) {
  const nn::Layer table = nn::embedding(nn::Keys(0), 1000, 4);
  for (const nn::Optimizer& optimizer :
       {nn::sgd(table.variables()), nn::adagrad(table.variables())}) {
    const Function step([&](const Tensors& in) {
      return Tensors{optimizer.minimize([&] { return sum(square(table(in[0]))); })};
    });
    step({arange(3)});
    EXPECT_THAT(step.graph_text(), HasSubstr("LastEqual"));
  }
}

}  // namespace
}  // namespace plait::testing
