#include "support.h"

namespace plait::testing {
namespace {

/// Runs `body` eagerly, op by op, and compiled with tiny tiles, which must all agree.
void expect_the_same_every_way(const Function::Body& body) {
  const Function interpreted(body, {.jit_compile = false});
  const Function compiled(body, {.compile = {.tile_rows = 2}});
  for (const int rows : {1, 0, 5}) {
    const Tensors arguments = {Random(rows).uniform({rows, 3}, DType::Float64), rows % 4};
    const Tensors expected = body(arguments);
    for (const Function* function : {&interpreted, &compiled}) {
      const Tensors actual = (*function)(arguments);
      ASSERT_EQ(actual.size(), expected.size());
      for (size_t i = 0; i < actual.size(); ++i) EXPECT_TRUE(close(actual[i], expected[i], 1e-10));
    }
  }
  EXPECT_EQ(compiled.trace_count(), 1);
}

Tensors with_gradient(const ScalarFunction& loss, const Tensor& x) {
  const auto [value, gradients] = value_and_grad(loss, {x});
  return {value, gradients[0]};
}

TEST(Loops, StateMayBeSwappedAndStartAsAView) {
  expect_the_same_every_way([](const Tensors& in) {
    const auto turn = [](const Tensor& i, const Tensors& state) {
      return Tensors{sin(state[1]) + i, state[0]};
    };
    return fori_loop(0, in[1] + 2, turn, {transpose(in[0]), ones_like(transpose(in[0]))});
  });
}

TEST(Loops, AWhileLoopHasAGradientWhateverItsNumberOfTurns) {
  expect_the_same_every_way([](const Tensors& in) {
    const auto loss = [&](const Tensors& x) {
      const auto turn = [&](const Tensor&, const Tensors& h) {
        return Tensors{tanh(h[0]) * x[0] + 1};
      };
      return sum(fori_loop(0, in[1], turn, x)[0]);
    };
    return with_gradient(loss, in[0]);
  });
}

TEST(Loops, AScanHasAGradientInBothDirections) {
  for (const bool reverse : {false, true}) {
    expect_the_same_every_way([=](const Tensors& in) {
      const auto loss = [&](const Tensors& x) {
        const auto turn = [](const Tensors& h, const Tensors& row) {
          return ScanResult{{sin(h[0] + row[0])}, {h[0] * row[0], row[0]}};
        };
        const auto [last, rows] =
            scan(turn, {ones({3}, DType::Float64)}, {flip(x[0], 1)}, {}, reverse);
        return sum(last[0]) + sum(rows[0] * rows[1]);
      };
      return with_gradient(loss, in[0]);
    });
  }
}

TEST(WithSize, ATensorsValueIsASizeInside) {
  expect_the_same_every_way([](const Tensors& in) {
    return with_size(in[1],
                     [&](const Dim& size) { return Tensors{sum(arange(size) + 1) * in[0]}; });
  });
  const Function leaks([](const Tensors& in) {
    return with_size(in[0], [](const Dim& size) { return Tensors{zeros({size})}; });
  });
  EXPECT_THAT(message_of<ValueError>([&] { leaks({3}); }), HasSubstr("known only inside"));
}

TEST(Effects, HappenInProgramOrderOnEveryCall) {
  std::vector<int> seen;
  const auto note = [&](const Tensor& x) {
    run_effect(
        [&](std::span<const Array> values) { seen.push_back(*values[0].data_as<int32_t>()); }, {x});
    return Tensors();
  };
  const Function function([&](const Tensors& in) {
    note(-1);
    fori_loop(0, in[0], [&](const Tensor& i, const Tensors&) { return note(i); }, {});
    note(-1);
    return note(-1);
  });
  function({2});
  function({0});
  EXPECT_THAT(seen, ElementsAre(-1, 0, 1, -1, -1, -1, -1, -1));
}

}  // namespace
}  // namespace plait::testing
