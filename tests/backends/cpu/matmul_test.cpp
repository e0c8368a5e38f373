#include "backends/cpu/each_target.h"

namespace plait::testing {
namespace {

using Matmul = EachTarget;
INSTANTIATE_TEST_SUITE_P(Targets, Matmul, all_targets());

std::vector<double> reference(const Tensor& a, const Tensor& b) {
  const std::vector<double> left = a.to_vector<double>();
  const std::vector<double> right = b.to_vector<double>();
  const Ints& sizes = a.array().sizes();
  const int64_t m = sizes[a.rank() - 2];
  const int64_t k = sizes.back();
  const int64_t n = b.array().sizes().back();
  const int64_t rows = m * (a.rank() == 3 ? sizes[0] : 1);
  std::vector<double> result(rows * n);
  for (int64_t i = 0; i < rows && n > 0; ++i) {
    double* out = &result[i * n];
    for (int64_t p = 0; p < k; ++p) {
      const double factor = left[i * k + p];
      const double* row = &right[(i / m * k + p) * n];
      for (int64_t j = 0; j < n; ++j) out[j] += factor * row[j];
    }
  }
  return result;
}

TEST_P(Matmul, MatchesALoopForAnySizesAndStrides) {
  Random random(6);
  const std::vector<int> sizes = {0, 1, 2, 5, 7, 8, 13, 16, 33, 64, 70};
  for (int trial = 0; trial < 250; ++trial) {
    const DType dtype = random.pick<DType>({DType::Float32, DType::Float64, DType::Int32});
    const int batch = random.between(1, 3);
    const int k = random.pick(sizes);
    const Tensor a =
        with_random_strides(random.uniform({batch, random.pick(sizes), k}, dtype, -3, 3), random);
    const Tensor b =
        with_random_strides(random.uniform({batch, k, random.pick(sizes)}, dtype, -3, 3), random);
    ASSERT_TRUE(close(matmul(a, b).to_vector<double>(), reference(a, b), 1e-6, 4.0 * k))
        << to_string(a.shape()) << to_string(b.shape());
  }
}

TEST_P(Matmul, LargeProductsAreBlockedPackedAndShared) {
  Random random(7);
  for (const Ints& mkn : {Ints{301, 270, 70}, Ints{14, 530, 1201}, Ints{600, 900, 3},
                          Ints{530, 40, 300}, Ints{45, 131, 2}}) {
    for (const bool transposed : {false, true}) {
      const auto matrix = [&](int64_t rows, int64_t columns) {
        return transposed ? transpose(random.uniform({columns, rows}))
                          : random.uniform({rows, columns});
      };
      const Tensor a = matrix(mkn[0], mkn[1]);
      const Tensor b = matrix(mkn[1], mkn[2]);
      ASSERT_TRUE(close(matmul(a, b).to_vector<double>(), reference(a, b), 1e-6, 50))
          << to_string(mkn);
    }
  }
}

TEST_P(Matmul, EqualRowsGiveEqualBitsWhereverTheyLie) {
  Random random(11);
  for (const int width : {1, 2, 3, 40}) {
    const Tensor rows = broadcast_to(random.uniform({1, 100}), {401, 100}) * 1;
    const Tensor product = matmul(rows, random.uniform({100, width}));
    EXPECT_TRUE(close(max(product, 0), min(product, 0), 0)) << width;
  }
}

TEST_P(Matmul, AFewRowsTimesALargeMatrixAreStreamed) {
  Random random(9);
  const Tensor a = random.uniform({7, 601});
  for (const Tensor& b : {random.uniform({601, 1100}), transpose(random.uniform({1100, 601}))}) {
    EXPECT_TRUE(close(matmul(a, b).to_vector<double>(), reference(a, b), 1e-6, 50));
  }
}

TEST_P(Matmul, AWeightIsUpdatedWhereItLiesAsItsGradientIsMade) {
  Random random(10);
  for (const Ints& mkn :
       {Ints{37, 5, 21}, Ints{19, 300, 70}, Ints{400, 3, 410}, Ints{5, 900, 700}}) {
    const Tensor first = random.uniform({mkn[0], mkn[2]});
    const Variable weights(first * 1);
    const Variable a(random.uniform({mkn[0], mkn[1]}));
    const Variable b(random.uniform({mkn[1], mkn[2]}));
    const Function step([&](const Tensors&) {
      weights.assign_sub(matmul(a.value(), b.value()) * 0.3);
      return Tensors{};
    });
    step({});
    EXPECT_TRUE(close(weights.value(), first - matmul(a.value(), b.value()) * 0.3));
    EXPECT_THAT(step.graph_text(), HasSubstr("Matmul +scale +subtract"));
    EXPECT_EQ(occurrences(step.graph_text(), "Convert"), 0);
  }
}

TEST_P(Matmul, PackedWeightsAndEpiloguesGiveThePlainResult) {
  Random random(8);
  for (const int depth : {0, 3, 100, 300}) {
    for (const int width : {1, 2, 10, 64, 150}) {
      const Tensor weights = random.uniform({depth, width});
      const Tensor bias = random.uniform({width});
      const Tensor next = random.uniform({width, 5});
      const auto step = [&](const Tensors& in) {
        const auto loss = [&](const Tensors& p) {
          return sum(tanh(matmul(relu(matmul(in[0], p[0]) + p[1]), next) * 0.1));
        };
        return grad(loss, {weights, bias});
      };
      const Function compiled(step);
      const Tensor x = random.uniform({23, depth});
      const Tensors expected = step({x});
      const Tensors actual = compiled({x});
      EXPECT_TRUE(close(actual[0], expected[0]));
      EXPECT_TRUE(close(actual[1], expected[1]));
      EXPECT_THAT(compiled.graph_text(), HasSubstr("PackedMatmul +bias +relu"));
      EXPECT_THAT(compiled.graph_text(), HasSubstr("PackedMatmul +gate"));
    }
  }
}

TEST_P(Matmul, ANormalizationInTheEpilogueRoundsAsItsOpsDo) {
  Random random(12);
  for (const int64_t n : {3, 70, 128}) {
    const Tensor identity = one_hot(arange(n), n, -1, DType::Float32);
    const Tensor centre = random.uniform({n}) + 101325;
    const Tensor bias = random.uniform({n});
    const Tensor gain = where(arange(n) == 1, INFINITY, random.uniform({n}));
    const auto layer = [&](const Tensors& in) {
      return Tensors{(matmul(in[0], identity) + bias - centre) * gain + bias};
    };
    const Function function(layer);
    const Tensors x = {random.uniform({13, n}) + 101325};
    EXPECT_TRUE(close(function(x)[0], layer(x)[0], 0)) << n;
    EXPECT_THAT(function.graph_text(), HasSubstr("+bias +centre +scale +bias"));
  }
}

TEST_P(Matmul, EveryWayOfBlockingKeepsTheEpilogue) {
  Random random(13);
  for (int turn = 0; turn < 24; ++turn) {
    const int m = random.pick<int>({1, 7, 13, 50, 150});
    const int k = random.pick<int>({5, 64, 300});
    const int n = random.pick<int>({96, 161, 1030});
    const Tensors in = {with_random_strides(random.uniform({m, k}), random),
                        with_random_strides(random.uniform({k, n}), random),
                        random.uniform({m, n})};
    const Tensor row = random.uniform({n});
    const auto layer = [&, is_frozen = turn % 2 == 0](const Tensors& x) {
      const Tensor product = matmul(x[0], is_frozen ? in[1] : x[1]);
      return Tensors{tanh((product - row) * row + exp(x[2])) * x[2]};
    };
    const Function function(layer, {.compile = {.tile = false}});
    ASSERT_TRUE(close(function(in)[0], layer(in)[0], 1e-4)) << m << " " << k << " " << n;
  }
}

TEST_P(Matmul, AWideAddendIsReadInShortBlocksOfRows) {
  Random random(14);
  const Tensors in = {random.uniform({50, 64}), random.uniform({64, 1100}),
                      random.uniform({50, 1100})};
  const auto update = [](const Tensors& x) { return Tensors{x[2] - matmul(x[0], x[1])}; };
  EXPECT_TRUE(close(Function(update, {.compile = {.tile = false}})(in)[0], update(in)[0]));
}

TEST_P(Matmul, TurnsRoundAFewRowsTimesALargeTranspose) {
  Random random(11);
  const Tensor weights = random.uniform({803, 1100}, DType::Float32, -0.1, 0.1);
  const Tensor bias = random.uniform({803});
  for (const int rows : {32, 61, 96}) {
    const Tensors in = {random.uniform({rows, 1100}), weights, random.uniform({rows, 803})};
    const auto layer = [&](const Tensors& x) {
      return Tensors{relu(matmul(x[0], transpose(x[1])) + bias),
                     matmul(x[0] * 2, transpose(x[1])) + x[2]};
    };
    Tensors wide;
    for (const Tensor& x : in) wide.push_back(astype(x, DType::Float64));
    const Tensors actual = Function(layer, {.compile = {.tile = false}})(in);
    for (size_t i = 0; i < actual.size(); ++i) {
      EXPECT_TRUE(close(astype(actual[i], DType::Float64), layer(wide)[i], 2e-5)) << rows;
    }
  }
}

}  // namespace
}  // namespace plait::testing
