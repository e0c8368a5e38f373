// Random programs, compiled with every choice of passes, against the same programs run eagerly.
#include "ops/support.h"
#include "support.h"

namespace plait::testing {
namespace {

constexpr DType kReal = DType::Float64;

/// The program is a function of its seed alone, so it is the same traced and eager.
class RandomProgram {
 public:
  explicit RandomProgram(unsigned seed) : seed_(seed) {
    Random random(seed);
    for (const Ints& sizes : {Ints{4, 4}, Ints{4, 4}, Ints{4}})
      variables_.emplace_back(random.uniform(sizes, kReal));
  }

  Tensors operator()(const Tensors& arguments) const {
    Random random(seed_);
    GradientTape tape;
    tape.start();
    tape.watch(arguments[0]);
    Tensors rows = arguments;
    for (int count = random.between(2, 9); count > 0; --count) rows.push_back(next(rows, random));
    const Tensor loss = sum(sin(rows.back())) / (1 + sum(abs(arguments[1])));
    tape.stop();
    const Tensors gradients =
        tape.gradient({loss}, {variables_[0], variables_[1], variables_[2], arguments[0]});
    Tensors results = {loss, random.pick(rows), transpose(random.pick(rows)), variables_[0]};
    // Where only the branch not taken uses a value, eager has no gradient and a trace has zeros.
    results.push_back(gradients[3].has_value() ? gradients[3] : zeros_like(arguments[0]));
    for (int i = 0; i < 3; ++i) {
      if (gradients[i].has_value()) variables_[i].assign_sub(0.1 * tanh(gradients[i]));
    }
    update_at_random(loss, random);
    if (random.between(0, 1) == 0) results.erase(results.begin() + 1, results.begin() + 4);
    return results;
  }

  const std::vector<Variable>& variables() const { return variables_; }

 private:
  /// Another (batch, 4) value.
  Tensor next(const Tensors& rows, Random& random) const {
    const Tensor a = random.between(0, 2) == 0 ? random.pick(rows) : rows.back();
    const Tensor b = random.pick(rows);
    const Variable& w = variables_[random.between(0, 1)];
    const Dim n = a.shape()[0];
    switch (random.between(0, 19)) {
      case 0: return tanh(a) * b;
      case 1: return relu(matmul(a, w) + variables_[2]);
      case 2: return matmul(a, transpose(w)) * 1;
      case 3: return a - sum(b, 0) / (from_size(n) + 1);
      case 4: return a - max(b, 1, keep_dims);
      case 5: return where(a > b, a, ones_like(b) * 0.5);
      case 6: return concatenate({slice(a, 1, 1, 3), slice(b, 1, 0, 1)}, 1);
      case 7: return reshape(sin(reshape(a, {2 * n, 2})), {n, 4});
      case 8: return transpose(sin(transpose(a)) + expand_dims(variables_[2], 1));
      case 9: return a + take(w, argmax(b, 1), 0);
      case 10: return a * cos(reshape(arange(4 * n, kReal), {n, 4}));
      case 11: return tanh(matmul(a, matmul(transpose(b), a)) / (from_size(n) + 1));
      case 12: return tanh(matmul(matmul(a, transpose(b)), a) / (from_size(n) + 1));
      case 13: return flip(a, random.between(0, 1)) + b;
      case 14: return sin(cumsum(a, random.between(0, 1)));
      case 15: return reshape(swapaxes(reshape(a, {n, 2, 2}), 1, 2), {n, 4});
      case 16: return reshape(matmul(reshape(a, {n, 2, 2}), reshape(b, {n, 2, 2})), {n, 4});
      case 17: return sin(reshape(reshape(a, {4, n}) * 2, {n, 4})) + stop_gradient(b);
      case 18:
        return concatenate({slice(a, 0, min(n, 1), n - min(n, 1)), slice(b, 0, 0, min(n, 1))});
      default:
        return cond(
            sum(b) > 0, [&] { return Tensors{tanh(matmul(a, w))}; }, [&] { return Tensors{b}; })[0];
    }
  }

  void update_at_random(const Tensor& loss, Random& random) const {
    const Variable& u = variables_[0];
    const Variable& v = variables_[1];
    const Tensor old = u;
    switch (random.between(0, 5)) {
      case 0: u.assign(v); return v.assign(old);
      case 1: return u.assign(sin(old + transpose(old)));
      case 2: u.assign(sin(old) * 0.5 + v); return v.assign(cos(old) * v);
      case 3: u.assign(tanh(matmul(old, v))); return v.assign(u);
      case 4:
        cond(
            loss > 0,
            [&] {
              u.assign(sin(v) + u);
              return Tensors();
            },
            [&] {
              v.assign(transpose(v));
              return Tensors();
            });
        return;
      default: return;
    }
  }

  unsigned seed_;
  std::vector<Variable> variables_;
};

void expect_the_eager_results(unsigned seed, const FunctionOptions& options, int& fused) {
  const RandomProgram eager(seed);
  const RandomProgram traced(seed);
  const Function function(traced, options);
  Random random(seed);
  for (const int rows : {1, 0, 5, 23}) {
    const Tensors arguments = {random.uniform({rows, 4}, kReal), random.uniform({rows, 4}, kReal)};
    const Tensors expected = eager(arguments);
    const Tensors actual = function(arguments);
    SCOPED_TRACE("seed " + std::to_string(seed) + ", " + std::to_string(rows) + " rows\n" +
                 function.graph_text());
    ASSERT_EQ(actual.size(), expected.size());
    for (size_t i = 0; i < actual.size(); ++i)
      ASSERT_TRUE(close(actual[i], expected[i], 1e-8)) << "result " << i;
    for (size_t i = 0; i < eager.variables().size(); ++i) {
      ASSERT_TRUE(close(traced.variables()[i], eager.variables()[i], 1e-8)) << "variable " << i;
    }
  }
  EXPECT_EQ(function.trace_count(), 1) << "seed " << seed;
  fused += occurrences(function.graph_text(), "(rows, 4) = ") > 1 ? 1 : 0;
}

TEST(RandomGraphs, CompiledEqualsEagerWithTinyTiles) {
  constexpr int kGraphs = 400;
  int fused = 0;
  for (unsigned seed = 0; seed < kGraphs && !HasFailure(); ++seed) {
    expect_the_eager_results(
        seed, {.share_leading_axis = seed % 2 == 0, .compile = {.tile_rows = seed % 8}}, fused);
  }
  EXPECT_GT(fused, kGraphs * 9 / 10);
}

TEST(RandomGraphs, EachPassCanBeSwitchedOff) {
  int fused = 0;
  for (unsigned seed = 0; seed < 330 && !HasFailure(); ++seed) {
    const unsigned on = seed % 33;
    const auto has = [&](unsigned bit) { return (on >> bit & 1U) != 0; };
    const CompileOptions passes = {.simplify = has(0),
                                   .restrict_updates = seed % 2 == 0,
                                   .tile = has(1),
                                   .fuse_epilogues = has(2),
                                   .pack_weights = has(3),
                                   .plan_memory = has(4),
                                   .tile_rows = 1 + seed % 7,
                                   .fuse_chains = seed % 3 != 0,
                                   .cache_derived = seed % 5 != 0,
                                   .fuse_bands = seed % 4 != 0};
    expect_the_eager_results(1000 + seed, {.jit_compile = on < 32, .compile = passes}, fused);
  }
}

}  // namespace
}  // namespace plait::testing
