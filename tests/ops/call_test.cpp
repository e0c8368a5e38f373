// A Call is run, tiled and shared by what its callee states.
#include "ops/call.h"
#include "support.h"

namespace plait::testing {
namespace {

Tensor scaled(const Tensor& x, float factor) {
  return ops::call_on_elements("scale", std::to_string(factor), {x}, DType::Float32,
                               [factor](const ops::Elements& at) {
                                 ops::element<float>(at[1]) = factor * ops::element<float>(at[0]);
                               });
}

/// The first and the last element of each row.
Tensors ends(const Tensor& x) {
  const auto infer = [](ir::InputTypes in) {
    return std::vector<ir::Type>(2, {in[0].dtype, {in[0].shape[0]}});
  };
  const auto prepare = [](std::span<const Layout> inputs, std::span<const Layout>, int) {
    return Kernel{[in = inputs[0]](Operands operands, std::byte*) {
      for (int64_t row = 0; row < in.sizes[0]; ++row) {
        const float* line = reinterpret_cast<float*>(operands[0]) + row * in.strides[0];
        reinterpret_cast<float*>(operands[1])[row] = line[0];
        reinterpret_cast<float*>(operands[2])[row] = line[(in.sizes[1] - 1) * in.strides[1]];
      }
    }};
  };
  return ops::call({"ends", "", 1, infer, prepare}, {x});
}

TEST(Call, IsTiledAndSharedOnlyWithItsEqual) {
  const Function function(
      [](const Tensors& in) {
        const Tensor x = flip(in[0], 1);
        return Tensors{scaled(x, 2) + scaled(x, 2) + scaled(x, 4)};
      },
      {.compile = {.tile_rows = 7}});
  for (const int rows : {50, 1, 0}) {
    const Tensor x = Random(rows).uniform({rows, 3});
    EXPECT_TRUE(close(function({x})[0], 8 * flip(x, 1)));
    if (rows != 50) continue;
    EXPECT_EQ(occurrences(function.graph_text(), "Call scale"), 2);
    EXPECT_THAT(function.graph_text(), HasSubstr("(rows, 3) = Call scale"));
  }
}

TEST(Call, MayHaveSeveralOutputs) {
  const Tensor x = Random(1).uniform({4, 5});
  const auto body = [](const Tensors& in) {
    const Tensors both = ends(transpose(in[0]));
    return Tensors{both[1], both[0] + 1};
  };
  for (const Tensors& results :
       {body({x}), Function(body)({x}), Function(body, {.jit_compile = false})({x})}) {
    EXPECT_TRUE(close(results[0], take(x, 3, 0)));
    EXPECT_TRUE(close(results[1], take(x, 0, 0) + 1));
  }
}

TEST(Call, SaysThatItHasNoGradient) {
  const auto total = [](const Tensors& in) { return sum(scaled(in[0], 2)); };
  EXPECT_EQ(message_of<NotImplementedError>([&] { grad(total, {Random(1).uniform({2})}); }),
            "scale: has no gradient.");
}

}  // namespace
}  // namespace plait::testing
