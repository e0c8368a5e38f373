// The rules that a decoder's loop needs: its cache stays in place, and its weights are packed once.
#include "support.h"

namespace plait::testing {
namespace {

constexpr int kLayers = 3;
constexpr int64_t kWidth = 16;

Tensor pick(const Tensor& x, int index) { return squeeze(slice(x, 1, index, 1), 1); }

/// The cache is (batch, layers, 2, length, width). Gives the last row, and perhaps the cache.
Tensors decode(const Tensor& prompt, const Variable& weights, int steps, bool gives_cache) {
  const auto step = [&](const Tensors& state) {
    Tensor x = state[1];
    Tensors layers;
    for (int layer = 0; layer < kLayers; ++layer) {
      Tensors both;
      for (const int side : {0, 1}) {
        x = tanh(astype(matmul(x, weights), x.dtype()));
        both.push_back(
            dynamic_update_slice(pick(pick(state[2], layer), side), x, {0, state[0], 0}));
        x = x + mean(both.back(), 1, keep_dims);
      }
      layers.push_back(stack(both, 1));
    }
    return Tensors{state[0] + 1, x, stack(layers, 1)};
  };
  const Tensor first = astype(matmul(prompt, weights), prompt.dtype());
  const Tensor cache = stack(Tensors(kLayers, stack({first, prompt}, 1)), 1);
  const Tensors last = while_loop([&](const Tensors& state) { return state[0] < steps; }, step,
                                  {zeros({}, DType::Int32), slice(first, 1, 0, 1), cache});
  return gives_cache ? Tensors{last[1], last[2]} : Tensors{last[1]};
}

TEST(Decoding, ASplitCacheGivesTheEagerAnswer) {
  Random random(1);
  const Variable weights(random.uniform({kWidth, kWidth}) / 4);
  for (const int steps : {0, 1, 4}) {
    const auto body = [&](const Tensors& in) { return decode(in[0], weights, steps, true); };
    const Function compiled(body);
    for (const int batch : {2, 1, 40}) {
      const Tensors prompt = {random.uniform({batch, 5, kWidth})};
      const Tensors actual = compiled(prompt);
      const Tensors expected = body(prompt);
      EXPECT_TRUE(close(actual[0], expected[0]));
      EXPECT_TRUE(close(actual[1], expected[1]));
    }
  }
}

TEST(Decoding, TheLoopCopiesNoCacheAndSharesItsPackedWeights) {
  const Variable weights(ones({kWidth, kWidth}));
  const Function compiled([&](const Tensors& in) { return decode(in[0], weights, 3, false); });
  compiled({ones({2, 77, kWidth})});
  const std::string text = compiled.graph_text();
  EXPECT_EQ(occurrences(text, "Concatenate"), 0) << text;
  EXPECT_EQ(occurrences(text, "= Pack "), 1) << text;
  const std::string loop = text.substr(text.find("While"));
  EXPECT_EQ(occurrences(loop, "77, 16) = Scatter"), 2 * kLayers) << text;
  EXPECT_EQ(occurrences(loop, "77, 16) = Convert"), 0) << text;
}

TEST(Decoding, AStateThatIsReadWholeOrExchangedStaysRight) {
  for (const bool reads_whole : {false, true}) {
    const auto body = [&](const Tensors& in) {
      const auto step = [&](const Tensors& state, const Tensors& /*rows*/) {
        const Tensor left = slice(state[0], 1, 0, 2);
        const Tensor right = slice(state[0], 1, 2, 2) + (reads_whole ? sum(state[0]) : sum(left));
        return ScanResult{{concatenate({tanh(right), left}, 1)}, {left}};
      };
      const auto [state, rows] = scan(step, in, {}, Dim(5));
      return Tensors{state[0], rows[0]};
    };
    const Tensors x = {Random(2).uniform({3, 4})};
    const Tensors actual = Function(body)(x);
    EXPECT_TRUE(close(actual[0], body(x)[0]));
    EXPECT_TRUE(close(actual[1], body(x)[1]));
  }
}

TEST(Decoding, HeadsThatShareKeysDoNotRepeatThem) {
  Random random(3);
  const Tensors given = {random.uniform({2, 3, 6, 8}), random.uniform({2, 5, 2, 8})};
  for (const bool is_tiled : {false, true}) {
    const auto attend = [&](const Tensors& in) {
      const Tensor keys =
          is_tiled ? concatenate({in[1], in[1], in[1]}, 2) : repeat(in[1], Dim(3), 2);
      return Tensors{einsum("bhqk,bkhd->bqhd", {einsum("bqhd,bkhd->bhqk", {in[0], keys}), keys})};
    };
    const Function compiled(attend);
    EXPECT_TRUE(close(compiled(given)[0], attend(given)[0]));
    EXPECT_EQ(occurrences(compiled.graph_text(), "5, 6, 8)") > 0, is_tiled);
  }
}

}  // namespace
}  // namespace plait::testing
