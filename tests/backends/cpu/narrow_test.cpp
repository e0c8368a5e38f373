// Products of bfloat16, int8 and quantised matrices, each against the same product in float64.
#include "backends/cpu/kernels/narrow.h"
#include "backends/cpu/each_target.h"

namespace plait::testing {
namespace {

using Narrow = EachTarget;
INSTANTIATE_TEST_SUITE_P(Targets, Narrow, all_targets());

constexpr DType kBrain = DType::BFloat16;

Tensor floats(const Tensor& x) { return astype(x, DType::Float32); }

std::vector<double> exact_product(const Tensor& a, const Tensor& b) {
  return matmul(astype(a, DType::Float64), astype(b, DType::Float64)).to_vector<double>();
}

/// Rows, depth and columns: around each width of a vector, and then over several blocks.
std::vector<Ints> product_sizes(Random& random) {
  const std::vector<int> sizes = {1, 2, 7, 16, 17, 33, 64, 70};
  std::vector<Ints> all = {{150, 601, 70}, {1, 2101, 130}, {9, 70, 1100},
                           {1, 520, 130},  {2, 36, 70},    {1, 16, 7}};
  for (int i = 0; i < 14; ++i)
    all.push_back({random.pick(sizes), random.pick(sizes), random.pick(sizes)});
  return all;
}

TEST_P(Narrow, RoundingGivesTheBitsOfTheDType) {
  const float infinity = std::numeric_limits<float>::infinity();
  std::vector<float> values = {0, -0.0F, infinity, -infinity, std::nanf(""), 65519, 65520, 3.4e38F};
  Random random(1);
  for (int i = 0; i < 4000; ++i) {
    // Few digits, so that many lie halfway.
    values.push_back(
        std::ldexp(static_cast<float>(random.between(-5000, 5000)), random.between(-40, 8)));
  }
  const Tensor x = Tensor::from(values, {std::ssize(values)});
  for (const DType half : {kBrain, DType::Float16}) {
    // By way of float64, the conversions are the portable ones.
    const auto expected = astype(astype(x, DType::Float64), half).to_vector<double>();
    const Function rounded([&](const Tensors& in) {
      return Tensors{floats(astype(in[0], half)), -floats(astype(-in[0], half))};
    });
    for (const Tensor& actual : rounded({x}))
      EXPECT_TRUE(close(actual.to_vector<double>(), expected, 0));
    EXPECT_TRUE(close(floats(astype(x, half)).to_vector<double>(), expected, 0));
    EXPECT_EQ(occurrences(rounded.graph_text(), "float16("), 0);
  }
}

TEST_P(Narrow, BFloat16ProductsAddUpInFloat32) {
  Random random(2);
  for (const Ints& mkn : product_sizes(random)) {
    const int batch = mkn[1] < 100 ? random.between(1, 3) : 1;
    const Tensor a = with_random_strides(random.uniform({batch, mkn[0], mkn[1]}), random);
    const Tensor b = with_random_strides(random.uniform({batch, mkn[1], mkn[2]}), random);
    const Variable weights(squeeze(slice(b, 0, 0, 1), 0));
    const auto rounded = [](const Tensor& x) { return floats(astype(x, kBrain)); };
    const Function products([&](const Tensors& in) {
      return Tensors{matmul(rounded(in[0]), rounded(in[1])),
                     matmul(rounded(in[0]), rounded(weights)),
                     matmul(swapaxes(rounded(in[1]), 1, 2), swapaxes(rounded(in[0]), 1, 2))};
    });
    const Tensors actual = products({a, b});
    const auto check = [&](const Tensor& product, const Tensor& right) {
      return close(product.to_vector<double>(), exact_product(rounded(a), rounded(right)), 1e-6,
                   50);
    };
    ASSERT_TRUE(check(actual[0], b)) << to_string(mkn);
    ASSERT_TRUE(check(actual[1], weights)) << to_string(mkn);
    ASSERT_TRUE(check(swapaxes(actual[2], 1, 2), b)) << to_string(mkn);
    const bool is_paired = cpu::multiplies_pairs() && mkn[1] >= 16 && mkn[2] >= 16;
    EXPECT_EQ(occurrences(products.graph_text(), "PairMatmul") > 0, is_paired) << to_string(mkn);
  }
}

TEST_P(Narrow, AnEpilogueRoundsAsTheEagerOpsDo) {
  Random random(3);
  // Sums of small integers are exact in any order, so only the roundings can differ.
  const auto integers = [&](const Ints& sizes) { return round(random.uniform(sizes) * 9); };
  for (const Ints& mkn : {Ints{13, 40, 70}, Ints{30, 1100, 80}, Ints{3, 5, 64}}) {
    const Tensor x = integers({mkn[0], mkn[1]});
    const Tensor addend = random.uniform({mkn[0], mkn[2]}) * 100;
    const Variable weights(integers({mkn[1], mkn[2]}));
    const Variable bias(random.uniform({mkn[2]}));
    const auto layer = [&](const Tensors& in) {
      const Tensor y =
          matmul(astype(in[0], kBrain), astype(weights, kBrain)) + astype(bias, kBrain);
      return Tensors{maximum(astype(in[1], kBrain) + y, 0)};
    };
    const Function compiled(layer);
    EXPECT_TRUE(close(compiled({x, addend})[0], layer({x, addend})[0], 0)) << to_string(mkn);
    EXPECT_THAT(compiled.graph_text(), HasSubstr("+round +bias +round +add +round"));
  }
}

TEST_P(Narrow, AMixedUpdateOfALargeWeightIsTheEagerOne) {
  Random random(4);
  const auto integers = [&](const Ints& sizes) { return round(random.uniform(sizes) * 3); };
  const Tensor start = integers({600, 1100});
  const Variable weights(start);
  const auto step = [&](const Tensors& in) {
    const Tensor w = astype(weights, kBrain);
    const Tensor x = astype(in[0], kBrain);
    const Tensor y = sign(matmul(x, w));
    weights.assign_sub(floats(matmul(transpose(x), y)) * 0.25);
    return Tensors{y, matmul(y, transpose(w))};
  };
  const Tensors x = {integers({20, 600})};
  const Tensors expected = step(x);
  const Tensor updated = weights.value();
  weights.assign(start);
  const Tensors actual = Function(step)(x);
  EXPECT_TRUE(close(actual[0], expected[0], 0));
  EXPECT_TRUE(close(actual[1], expected[1], 0));
  EXPECT_TRUE(close(weights.value(), updated, 0));
}

TEST_P(Narrow, ATrainedWeightOfManyMegabytesHasNoRoundedCopy) {
  Random random(6);
  // Ten bits, of which bfloat16 keeps eight. The sums are exact in any order.
  const Tensor start = round(random.uniform({1030, 1101}) * 1000);
  const Variable weights(start);
  const auto step = [&](const Tensors& in) {
    const Tensor w = astype(weights, kBrain);
    const Tensor y = sign(matmul(astype(in[0], kBrain), w));
    const Tensor back = matmul(y, transpose(w));
    weights.assign_sub(floats(matmul(transpose(sign(back)), y)));
    return Tensors{y, back};
  };
  const Function compiled(step);
  for (const int rows : {64, 3, 260}) {
    const Tensors x = {round(random.uniform({rows, 1030}) * 2)};
    weights.assign(start);
    const Tensors expected = step(x);
    const Tensor updated = weights.value();
    weights.assign(start);
    const Tensors actual = compiled(x);
    EXPECT_TRUE(close(actual[0], expected[0], 0)) << rows;
    EXPECT_TRUE(close(actual[1], expected[1], 0)) << rows;
    EXPECT_TRUE(close(weights.value(), updated, 0)) << rows;
  }
  EXPECT_EQ(occurrences(compiled.graph_text(), "1101) = to_bfloat16"), 0);
}

TEST_P(Narrow, Int8ProductsAreExact) {
  Random random(5);
  for (const Ints& mkn : product_sizes(random)) {
    // A third of them saturate, as would the sums of an inexact instruction.
    const auto bytes = [&](const Ints& sizes) {
      return with_random_strides(random.uniform(sizes, DType::Int8, -200, 200), random);
    };
    const Tensor a = bytes({mkn[0], mkn[1]});
    const Tensor b = bytes({mkn[1], mkn[2]});
    const Variable weights(b);
    const Function products([&](const Tensors& in) {
      const Tensor left = astype(in[0], DType::Int32);
      return Tensors{matmul(left, astype(in[1], DType::Int32)),
                     floats(matmul(left, astype(weights, DType::Int32)))};
    });
    const Tensors actual = products({a, b});
    ASSERT_TRUE(close(actual[0].to_vector<double>(), exact_product(a, b), 0)) << to_string(mkn);
    ASSERT_TRUE(close(actual[1], floats(actual[0]), 0)) << to_string(mkn);
    EXPECT_EQ(occurrences(products.graph_text(), "IntegerMatmul"), 2);
  }
}

struct Quantised {
  Quantised(int64_t rows, int64_t columns, int bits, Random& random)
      : is_int4(bits == 4),
        codes(random.uniform({rows, columns}, DType::Int8, -129, 128)),
        zeros(random.uniform({rows / 16 + 1, columns}, DType::Int8, -8, 8)),
        scales(random.uniform({rows / 16 + 1, columns}, DType::Float32, 0.001, 0.01)),
        groups(random.uniform({rows}, DType::Int32, 0, static_cast<double>(rows) / 16)) {}

  Tensor unpacked() const {
    return floats(is_int4 ? bitwise_xor(codes.value() & 15, 8) - 8 : codes.value());
  }
  Tensor by_group() const {
    return (unpacked() - floats(take(zeros, groups, 0))) * take(scales, groups, 0);
  }
  Tensor by_channel() const { return unpacked() / (slice(scales, 0, 0, 1) * 1e5); }

  bool is_int4;
  Variable codes;
  Variable zeros;
  Variable scales;
  Variable groups;
};

TEST_P(Narrow, AQuantisedMatrixIsReadInsideTheProduct) {
  Random random(6);
  for (const Ints& mkn : product_sizes(random)) {
    if (mkn[1] == 1 || mkn[2] == 1) continue;
    const int bits = random.pick<int>({4, 8});
    const Quantised weights(mkn[1], mkn[2], bits, random);
    // In order, as Keras's are, or else in none.
    if (random.between(0, 2) > 0)
      weights.groups.assign(floor_divide(arange(Dim(mkn[1]), DType::Int32), 16));
    const int form = random.between(0, 2);
    const auto matrix = [&] {
      if (form == 0) return weights.by_channel();
      return form == 1 ? weights.by_group() : floats(astype(weights.by_group(), kBrain));
    };
    const Tensor x = with_random_strides(random.uniform({mkn[0], mkn[1]}), random);
    const Tensor g = random.uniform({mkn[0], mkn[2]});
    const Function products([&](const Tensors& in) {
      return Tensors{matmul(in[0], matrix()), matmul(in[1], transpose(matrix())) + in[0]};
    });
    const Tensors actual = products({x, g});
    ASSERT_TRUE(close(actual[0].to_vector<double>(), exact_product(x, matrix()), 1e-6, 50))
        << to_string(mkn);
    ASSERT_TRUE(
        close((actual[1] - x).to_vector<double>(), exact_product(g, transpose(matrix())), 1e-6, 50))
        << to_string(mkn);
    const std::string text = products.graph_text();
    EXPECT_EQ(occurrences(text, "QuantisedPack int" + std::to_string(bits)), 1) << text;
    EXPECT_EQ(occurrences(text, "QuantisedMatmul"), 2) << text;
  }
}

TEST_P(Narrow, AQuantisedProductOfOneRowOverflowsOnlyWhereTheEagerOneDoes) {
  Random random(9);
  const Variable codes(astype(round(random.uniform({32, 20}) * 100), DType::Int8));
  const Variable scales(full({20}, 1e-3, DType::Float32));
  const auto layer = [&](const Tensors& in) {
    return Tensors{matmul(in[0], floats(codes) * scales) / 1e36};
  };
  const Function compiled(layer);
  const Tensors x = {random.uniform({1, 32}) * 1e36};
  EXPECT_TRUE(close(compiled(x)[0], layer(x)[0]));
  EXPECT_THAT(compiled.graph_text(), HasSubstr("QuantisedMatmul"));
  scales.assign(full({20}, std::numeric_limits<float>::infinity(), DType::Float32));
  EXPECT_TRUE(all(isnan(compiled(x)[0])).item<bool>());
}

TEST(QuantisedWeights, NeverHaveAFloatCopy) {
  Random random(7);
  const Quantised weights(1024, 1024, 4, random);
  const Function layer(
      [&](const Tensors& in) { return Tensors{matmul(in[0], weights.by_group())}; });
  reset_peak();
  const int64_t before = stats().live_bytes;
  layer({ones({3, 1024})});
  EXPECT_LT(stats().peak_bytes - before, 4 * 1024 * 1024);
}

TEST(QuantisedWeights, FollowTheirVariablesAndCheckTheirGroups) {
  Random random(8);
  const Quantised weights(40, 20, 4, random);
  const auto layer = [&](const Tensors& in) { return Tensors{matmul(in[0], weights.by_group())}; };
  const Function compiled(layer);
  const Tensors x = {random.uniform({2, 40})};
  compiled(x);
  weights.groups.assign(full({40}, -1, DType::Int32));
  EXPECT_TRUE(close(compiled(x)[0], layer(x)[0]));
  weights.groups.assign(full({40}, 3, DType::Int32));
  EXPECT_THROW(compiled(x), IndexError);
  weights.groups.assign(zeros({40}, DType::Int32));
  EXPECT_TRUE(close(compiled(x)[0], layer(x)[0]));
}

}  // namespace
}  // namespace plait::testing
