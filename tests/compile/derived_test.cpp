// What depends only on frozen variables is computed once, shared, and never stale.
#include <atomic>
#include <thread>

#include "support.h"

namespace plait::testing {
namespace {

/// Changes a variable in a way that plait cannot see, which shows whether it is read again.
void tamper_with(const Variable& variable) { *variable.value().array().data_as<float>() += 1; }

TEST(Derived, AWeightOfAnySizeIsPackedOnce) {
  const Variable weights(ones({3000, 3200}));
  const Function layer([&](const Tensors& in) { return Tensors{matmul(in[0], weights)}; });
  const Tensor before = layer({ones({2, 3000})})[0];
  tamper_with(weights);
  EXPECT_TRUE(
      close(layer({ones({9, 3000})})[0], broadcast_to(slice(before, 0, 0, 1), {9, 3200}), 0));
}

TEST(Derived, EachIsComputedAgainWhenItsOwnVariableChanges) {
  const Variable gain(ones({4}));
  const Variable shift(ones({4}));
  const Function function(
      [&](const Tensors& in) { return Tensors{in[0] * sqrt(gain) + shift * 2}; });
  const Tensors x = {ones({1, 4})};
  function(x);
  tamper_with(gain);
  shift.assign(zeros({4}));
  EXPECT_TRUE(close(function(x)[0], x[0], 0));
  gain.assign(full({4}, 9.0, DType::Float32));
  EXPECT_TRUE(close(function(x)[0], x[0] * 3, 0));
}

TEST(Derived, FunctionsShareOneCopyWhichAnAssignmentFrees) {
  constexpr int64_t kBytes = int64_t{1024} * 1024 * 4;
  const Variable weights(ones({1024, 1024}));
  const Function predict([&](const Tensors& in) { return Tensors{matmul(in[0], weights)}; });
  const Function evaluate([&](const Tensors& in) { return Tensors{sum(matmul(in[0], weights))}; });
  const Tensors x = {ones({1, 1024})};
  reset_peak();
  const int64_t before = stats().live_bytes;
  predict(x);
  evaluate(x);
  EXPECT_EQ((stats().live_bytes - before) / kBytes, 1);
  weights.assign(zeros({1024, 1024}));
  EXPECT_EQ((stats().live_bytes - before) / kBytes, 0);
  EXPECT_EQ(evaluate(x)[0].to_vector<double>()[0], 0);
}

TEST(Derived, AResultOfVariablesAloneIsComputedOnEveryCall) {
  const Variable a(ones({8, 8}));
  const Function function([&](const Tensors&) { return Tensors{sum(matmul(a * 2, a))}; });
  const double first = function({})[0].to_vector<double>()[0];
  tamper_with(a);
  EXPECT_GT(function({})[0].to_vector<double>()[0], first);
}

TEST(Derived, AQuantisedWeightKeepsNoFloatCopy) {
  const Variable weights(ones({1024, 1024}, DType::Int8), false);
  const Function function(
      [&](const Tensors& in) { return Tensors{in[0] * astype(weights, DType::Float32)}; });
  function({ones({1024, 1024})});
  EXPECT_EQ(occurrences(function.graph_text(), "derived"), 0) << function.graph_text();
}

TEST(Derived, ACallSeesOneVersionOfAVariableWhileAnotherThreadAssignsIt) {
  const Variable weights(zeros({16, 16}));
  const Function difference([&](const Tensors& in) {
    return Tensors{matmul(in[0], weights) - 16 * in[0] * slice(weights.value(), 0, 0, 1)};
  });
  const Tensors x = {ones({1, 16})};
  difference(x);
  std::atomic<bool> is_done = false;
  std::thread writer([&] {
    for (int i = 1; !is_done; ++i) weights.assign(full({16, 16}, i % 1000, DType::Float32));
  });
  for (int call = 0; call < 2000 && !HasFailure(); ++call) {
    EXPECT_TRUE(close(difference(x)[0], zeros({1, 16}), 0));
  }
  is_done = true;
  writer.join();
}

}  // namespace
}  // namespace plait::testing
