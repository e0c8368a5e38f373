#include <thread>

#include "core/host.h"
#include "support.h"

namespace plait::testing {
namespace {

TEST(Function, ASumTracedAtLengthOneStillSums) {
  const Function function([](const Tensors& in) { return Tensors{sum(in[0]), mean(in[0])}; });
  const Tensor primes = Tensor::from<float>({3, 5, 7, 11}, {4});
  std::vector<double> results;
  for (int n = 1; n <= 4; ++n) {
    for (const Tensor& result : function({slice(primes, 0, 0, n)}))
      results.push_back(result.item<double>());
  }
  EXPECT_THAT(results, ElementsAre(3, 3, 8, 4, 15, 5, 26, 6.5));
  EXPECT_EQ(function.trace_count(), 1);
}

TEST(Function, AnInnerAxisBecomesSymbolicWhenItFirstChanges) {
  const auto body = [](const Tensors& in) { return Tensors{matmul(in[0], ones({8, 3}))}; };
  const Function plain(body);
  const Function declared(body, {.input_signature = {{TensorSpec{{1, std::nullopt, 8}}}}});
  for (const int length : {5, 9, 200}) {
    const Tensor expected = full({1, length, 3}, 8, DType::Float32);
    EXPECT_TRUE(close(plain({ones({1, length, 8})})[0], expected));
    EXPECT_TRUE(
        close(declared({ones({1, length, 8}, length == 9 ? DType::Float64 : DType::Float32)})[0],
              expected));
  }
  EXPECT_EQ(plain.trace_count(), 2);
  EXPECT_EQ(declared.trace_count(), 1);
  EXPECT_THAT(message_of<ValueError>([&] {
                declared({ones({2, 5, 8})});
              }),
              HasSubstr("float32(1, None, 8)"));
}

TEST(Function, ABroadcastOfSymbolicSizesIsGuarded) {
  const Function function([](const Tensors& in) { return Tensors{in[0] + in[1]}; });
  for (const Ints& sizes : {Ints{1, 1}, Ints{4, 4}, Ints{4, 1}, Ints{1, 3}, Ints{7, 1}}) {
    EXPECT_TRUE(close(function({ones({sizes[0]}), ones({sizes[1]})})[0],
                      full({std::max(sizes[0], sizes[1])}, 2, DType::Float32)));
  }
  EXPECT_EQ(function.trace_count(), 3);
  EXPECT_THAT(message_of<ValueError>([&] {
                function({ones({2}), ones({3})});
              }),
              HasSubstr("add: cannot broadcast"));
}

TEST(Function, AValueThatWasReadSurvivesAnUpdate) {
  const Variable counter(zeros({3}));
  const Function function([&](const Tensors&) {
    counter.assign_add(1);
    return Tensors();
  });
  function({});
  const Tensor held = counter;
  function({});
  EXPECT_THAT(held.to_vector<int>(), ElementsAre(1, 1, 1));
  EXPECT_THAT(counter.value().to_vector<int>(), ElementsAre(2, 2, 2));
}

TEST(Function, AFailedCallChangesNoVariable) {
  const Variable counter(zeros({}));
  const Function function([&](const Tensors& in) {
    counter.assign_add(1);
    return Tensors{take(ones({3}), in[0], 0)};
  });
  EXPECT_THROW(function({arange(4)}), IndexError);
  EXPECT_EQ(counter.value().item<int>(), 0);
  function({arange(3)});
  EXPECT_EQ(counter.value().item<int>(), 1);
}

TEST(Function, AnInterruptEndsALoopAndChangesNoVariable) {
  const Variable counter(zeros({}));
  const Function function(
      [&](const Tensors& in) {
        counter.assign_add(1);
        return Tensors{sum(exp(in[0]))};
      },
      {.compile = {.tile_rows = 4}});
  const Host usual = host();
  host().check_interrupt = [] { throw Error("interrupted"); };
  std::string message;
  // A new thread has not polled yet, so it does at the first chance.
  std::thread([&] { message = message_of<Error>([&] { function({ones({1000})}); }); }).join();
  host() = usual;
  EXPECT_EQ(message, "interrupted");
  EXPECT_EQ(counter.value().item<int>(), 0);
}

TEST(Function, NeverReturnsOrKeepsABorrowedArgument) {
  for (const bool jit_compile : {false, true}) {
    const Variable kept(zeros({2}));
    const Function function(
        [&](const Tensors& in) {
          kept.assign(in[0]);
          return in;
        },
        {.jit_compile = jit_compile});
    std::vector<float> mine = {1, 2};
    const Tensors results = function(
        {Tensor(Array::borrow(mine.data(), Layout::contiguous(DType::Float32, {2}), nullptr))});
    mine[0] = 9;
    EXPECT_THAT(results[0].to_vector<int>(), ElementsAre(1, 2));
    EXPECT_THAT(kept.value().to_vector<int>(), ElementsAre(1, 2));
  }
}

TEST(Function, ATracedTensorCannotEscape) {
  Tensor escaped;
  Function([&](const Tensors& in) { return Tensors{escaped = in[0] * 2}; })({ones({2})});
  EXPECT_THAT(message_of<TypeError>([&] { exp(escaped); }), HasSubstr("cannot be used outside"));
}

TEST(Function, GivesTheSameBitsEveryTime) {
  const Function function(
      [](const Tensors& in) { return Tensors{matmul(transpose(in[0]), tanh(in[0]))}; });
  const Tensor x = Random(1).uniform({20'000, 16});
  const std::vector<float> first = function({x})[0].to_vector<float>();
  const auto repeat = [&] {
    for (int i = 0; i < 5; ++i) EXPECT_EQ(function({x})[0].to_vector<float>(), first);
  };
  std::thread other(repeat);
  repeat();
  other.join();
}

TEST(Cond, BranchesAssignVariablesInProgramOrder) {
  const Variable total(zeros({}));
  const Function function([&](const Tensors& in) {
    total.assign_add(1);
    const auto inner = [&] {
      total.assign(total.value() * 10);
      return Tensors();
    };
    const Branch nothing = [] { return Tensors(); };
    cond(
        in[0] > 0, [&] { return cond(in[0] > 1, inner, nothing); }, nothing);
    return Tensors{total};
  });
  std::vector<int> totals;
  for (const int x : {0, 2, 1, 2}) totals.push_back(function({x})[0].item<int>());
  EXPECT_THAT(totals, ElementsAre(1, 20, 21, 220));
  EXPECT_EQ(function.trace_count(), 1);
}

TEST(Cond, BranchesMustGiveTheSameTypes) {
  const Function function([](const Tensors& in) {
    return cond(
        in[0], [] { return Tensors{ones({2})}; }, [] { return Tensors{ones({3})}; });
  });
  EXPECT_THAT(message_of<ValueError>([&] { function({true}); }),
              HasSubstr("float32(2,) where the other gives float32(3,)"));
}

TEST(Autodiff, GradientsOfGradientsPassThroughBranches) {
  const ScalarFunction cube_or_sine = [](const Tensors& x) {
    return cond(
        x[0] > 0, [&] { return Tensors{power(x[0], 3)}; }, [&] { return Tensors{sin(x[0])}; })[0];
  };
  const Function second([&](const Tensors& in) {
    return grad([&](const Tensors& x) { return grad(cube_or_sine, x)[0]; }, in);
  });
  EXPECT_FLOAT_EQ(second({2.0})[0].item<float>(), 12);
  EXPECT_FLOAT_EQ(second({-1.0})[0].item<float>(), std::sin(1.0F));
}

}  // namespace
}  // namespace plait::testing
