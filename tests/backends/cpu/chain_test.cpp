// A fused chain must give the very bits of its ops run one by one.
#include "backends/cpu/each_target.h"

namespace plait::testing {
namespace {

using Chains = EachTarget;
INSTANTIATE_TEST_SUITE_P(Targets, Chains, all_targets());

Tensor random_term(const Tensors& values, Random& random) {
  // The newest value is the likeliest operand, as it is in real programs.
  const auto operand = [&] {
    return random.between(0, 2) == 0 ? values.back() : random.pick(values);
  };
  const Tensor a = operand();
  const Tensor b = operand();
  const Tensor c = operand();
  switch (random.between(0, 17)) {
    case 0: return a + b;
    case 1: return a - b;
    case 2: return a * b;
    case 3: return a / b;
    case 4: return minimum(a, b);
    case 5: return maximum(a, b);
    case 6: return where(a < b, c, a);
    case 7: return where((a <= b) & ~(b == c), b, 0.5);
    case 8: return astype((a != c) | (a > 0), DType::Float32);
    case 9: return sqrt(abs(a));
    case 10: return -relu(a);
    case 11: return exp(a) * sign(b);
    case 12: return expm1(a);
    case 13: return log(a) + log1p(b);
    case 14: return tanh(a);
    case 15: return sigmoid(a);
    case 16: return rsqrt(a);
    default: return erf(a);
  }
}

TEST_P(Chains, GiveTheEagerBitsForAnySizesStridesAndBroadcasts) {
  int fused = 0;
  for (unsigned seed = 0; seed < 120; ++seed) {
    Random random(seed);
    const Ints sizes = {random.pick<int>({1, 2, 3}), random.pick<int>({1, 5, 37}),
                        random.pick<int>({1, 3, 16, 50, 128, seed % 8 == 0 ? 1100 : 150})};
    Tensors inputs;
    for (int i = 0; i < 4; ++i) {
      Ints own = sizes;
      for (int64_t& size : own) size = i > 0 && random.between(0, 2) == 0 ? 1 : size;
      const auto dtype =
          random.pick<DType>({DType::Float32, DType::Float32, DType::Float64, DType::Bool});
      inputs.push_back(random.uniform(own, dtype, -3, 3));
    }

    const auto terms = [seed](const Tensors& given) {
      Random choices(seed);
      Tensors values;
      for (const Tensor& x : given) {
        // Arguments reach a program contiguous, so the strides come from views inside it.
        const Tensor view = choices.between(0, 3) == 0 ? flip(x, choices.between(0, 2)) : x;
        values.push_back(astype(view, DType::Float32));
      }
      for (int i = choices.between(2, seed % 10 == 0 ? 70 : 12); i > 0; --i) {
        values.push_back(random_term(values, choices));
      }
      return Tensors{values.back(), choices.pick(values), values.back() > choices.pick(values)};
    };
    const Function function(terms, {.compile = {.tile = seed % 2 == 0}});
    const Tensors actual = function(inputs);
    const Tensors expected = terms(inputs);
    for (size_t i = 0; i < expected.size(); ++i) {
      ASSERT_TRUE(close(actual[i], expected[i], 0)) << function.graph_text();
    }
    fused += occurrences(function.graph_text(), "Chain") > 0 ? 1 : 0;
  }
  EXPECT_GT(fused, 100);
}

TEST_P(Chains, AVariableIsOverwrittenOnlyAfterItsLastUse) {
  const Tensor first = Random(1).uniform({300});
  const Variable a(first * 1);
  const Variable b(first * 2);
  const Function step([&](const Tensors&) {
    const Tensor old = a.value();
    const Tensor next = old * 3 + 1;
    a.assign(next);
    b.assign(next - old + b);
    return Tensors();
  });
  step({});
  EXPECT_TRUE(close(a, first * 3 + 1, 0));
  EXPECT_TRUE(close(b, first * 3 + 1 - first + first * 2, 0));
}

}  // namespace
}  // namespace plait::testing
