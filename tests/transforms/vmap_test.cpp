#include "support.h"

namespace plait::testing {
namespace {

Tensors clipped_root(const Tensors& in) {
  const auto root = [&] { return Tensors{sqrt(sum(in[0]))}; };
  return cond(sum(in[0]) > 0, root, [&] { return Tensors{sum(subscript(in[0], {in[0] > 0}))}; });
}

Tensors in_turn(const TensorFunction& function, const Tensors& arguments) {
  const auto step = [&](const Tensors&, const Tensors& rows) {
    return ScanResult{{}, function(rows)};
  };
  return scan(step, {}, arguments).rows;
}

TEST(Vmap, GivesWhatALoopOverTheExamplesGives) {
  const auto slope = [](const Tensors& in) {
    return grad([](const Tensors& x) { return clipped_root(x)[0]; }, in);
  };
  const Function compiled([&](const Tensors& in) { return vmap(slope, in); });
  for (const int rows : {6, 1}) {
    const Tensors arguments = {Random(rows).uniform({rows, 3}, DType::Float64) - 0.5};
    const Tensor expected = in_turn(slope, arguments)[0];
    EXPECT_TRUE(close(vmap(slope, arguments)[0], expected, 1e-10));
    EXPECT_TRUE(close(compiled(arguments)[0], expected, 1e-10));
  }
  EXPECT_EQ(compiled.trace_count(), 1);
}

TEST(Vmap, TheHessianOfAQuadraticFormIsItsSymmetricMatrix) {
  const Tensor a = Random(0).uniform({3, 3}, DType::Float64);
  const auto form = [&](const Tensors& x) { return sum(matmul(a, x[0]) * x[0]); };
  EXPECT_TRUE(close(hessian(form, {ones({3}, DType::Float64)})[0][0], a + transpose(a), 1e-12));
}

TEST(Callback, RunsOnEveryCallAndMayGiveAnySize) {
  int calls = 0;
  const auto count_up = [&](const Tensors& in) {
    ++calls;
    return Tensors{arange(in[0].item<int64_t>())};
  };
  const Function compiled([&](const Tensors& in) {
    return Tensors{callback(count_up, {{DType::Int64, {std::nullopt}}}, in)[0] * 2};
  });
  for (const int64_t count : {3, 0, 5}) {
    EXPECT_TRUE(close(compiled({astype(count, DType::Int64)})[0], arange(count) * 2, 0));
  }
  EXPECT_EQ(calls, 3);
}

}  // namespace
}  // namespace plait::testing
