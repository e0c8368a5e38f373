#include <cfloat>

#include "backends/cpu/each_target.h"
#include "core/dispatch.h"
#include "core/scalar_ops.h"
#include "ops/support.h"

namespace plait::testing {
namespace {

using Elementwise = EachTarget;
INSTANTIATE_TEST_SUITE_P(Targets, Elementwise, all_targets());

/// Edge cases, then magnitudes from the least float to the greatest, then ordinary values.
Tensor awkward_floats() {
  std::vector<double> values = {0,    1,   88.7, 88.73,   87.5,     103, 104.5,
                                1e-7, 0.7, 4e4,  FLT_MAX, INFINITY, NAN};
  for (int i = 0; i < 700; ++i) values.push_back(1e-44 * std::pow(1.31, i));
  for (int i = 0; i < 1000; ++i) values.push_back(i * 0.0123);
  const Tensor positive = astype(Tensor::from(values, {std::ssize(values)}), DType::Float32);
  return concatenate({positive, -positive});
}

TEST_P(Elementwise, FunctionsMatchTheStandardLibraryOverTheWholeRange) {
  const std::vector<std::pair<Opcode, double (*)(double)>> functions = {
      {Opcode::Exp, std::exp},
      {Opcode::Expm1, std::expm1},
      {Opcode::Log, std::log},
      {Opcode::Log1p, std::log1p},
      {Opcode::Tanh, std::tanh},
      {Opcode::Erf, std::erf},
      {Opcode::Sin, std::sin},
      {Opcode::Sqrt, std::sqrt},
      {Opcode::Abs, std::fabs},
      {Opcode::Rsqrt, [](double x) { return 1 / std::sqrt(x); }},
      {Opcode::Relu, [](double x) { return x < 0 ? 0 : x; }},
      {Opcode::Sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }}};
  const Tensor x = awkward_floats();
  for (const auto& [opcode, reference] : functions) {
    std::vector<double> expected = x.to_vector<double>();
    for (double& value : expected) value = static_cast<float>(reference(value));
    EXPECT_TRUE(close(ops::elementwise(opcode, {x}).to_vector<double>(), expected, 6e-7, FLT_MIN))
        << info(opcode).name;
  }
}

TEST_P(Elementwise, RowsOfBytesBlendAsFloatsDo) {
  Random random(5);
  for (const int count : {0, 1, 7, 16, 131}) {
    std::vector<uint8_t> a(count), b(count);
    std::vector<float> expected(count), found(count);
    for (int i = 0; i < count; ++i) {
      a[i] = random.between(0, 255);
      b[i] = random.between(0, 255);
      expected[i] = static_cast<float>(a[i]) * 0.25F + static_cast<float>(b[i]) * 0.75F;
    }
    cpu::active_loops().blend_bytes(a.data(), b.data(), 0.25F, 0.75F, count, found.data());
    EXPECT_EQ(found, expected);
  }
}

TEST_P(Elementwise, DividingByZeroGivesAnInfinityOrNaN) {
  for (const DType dtype : {DType::Float32, DType::Float64}) {
    const Tensor x = astype(Tensor::from(std::vector<double>{1, -2, 0}, {3}), dtype);
    EXPECT_TRUE(close((x / zeros_like(x)).to_vector<double>(), {INFINITY, -INFINITY, NAN}, 0, 0));
  }
}

TEST_P(Elementwise, BinaryOpsMatchALoopForAnyStridesAndTails) {
  const std::vector<std::pair<Opcode, double (*)(double, double)>> functions = {
      {Opcode::Add, [](double a, double b) { return a + b; }},
      {Opcode::Subtract, [](double a, double b) { return a - b; }},
      {Opcode::Multiply, [](double a, double b) { return a * b; }},
      {Opcode::Divide, [](double a, double b) { return a / b; }},
      {Opcode::Maximum,
       [](double a, double b) { return std::isnan(a + b) ? NAN : std::max(a, b); }},
      {Opcode::Minimum,
       [](double a, double b) { return std::isnan(a + b) ? NAN : std::min(a, b); }},
      {Opcode::Gate, [](double a, double b) { return a > 0 ? b : 0; }},
      {Opcode::Less, [](double a, double b) { return a < b ? 1.0 : 0.0; }},
      {Opcode::NotEqual, [](double a, double b) { return a != b ? 1.0 : 0.0; }}};
  Random random(3);
  for (int trial = 0; trial < 300; ++trial) {
    const Ints sizes = {random.between(1, 3), random.pick<int>({0, 1, 5, 40}),
                        random.pick<int>({1, 2, 7, 16, 37, 600})};
    const DType dtype = random.pick<DType>({DType::Float32, DType::Float64});
    const auto operand = [&] {
      Ints own = sizes;
      for (int64_t& size : own) size = random.between(0, 3) == 0 ? 1 : size;
      const Tensor x = random.uniform(own, dtype);
      return broadcast_to(with_random_strides(where(x > 0.95, NAN, x), random), to_shape(sizes));
    };
    const Tensor a = operand();
    const Tensor b = operand();
    const auto [opcode, reference] = random.pick(functions);
    const std::vector<double> left = a.to_vector<double>();
    const std::vector<double> right = b.to_vector<double>();
    std::vector<double> expected(left.size());
    std::transform(left.begin(), left.end(), right.begin(), expected.begin(), reference);
    ASSERT_TRUE(close(ops::elementwise(opcode, {a, b}).to_vector<double>(), expected, 1e-7))
        << info(opcode).name << " " << to_string(sizes);
    std::transform(left.begin(), left.end(), right.begin(), expected.begin(),
                   [](double x, double y) { return x < y ? x : y; });
    ASSERT_TRUE(close(where(a < b, a, b).to_vector<double>(), expected, 0));
  }
}

TEST_P(Elementwise, LargeArraysAreSharedAmongWorkersWithoutGaps) {
  for (const Shape& shape :
       std::vector<Shape>{{400'003}, {3, 133'337}, {133'337, 3}, {50, 60, 70}}) {
    const Tensor index = reshape(arange(product(shape)), shape);
    const Tensor twice = transpose(transpose(astype(index, DType::Float32)) * 2);
    EXPECT_TRUE(all(twice == index + index).item<bool>());
  }
}

TEST_P(Elementwise, WhereChoosesInEveryDTypeWhicheverOperandsRepeat) {
  using enum DType;
  const Tensor index = arange(131);
  for (const DType dtype :
       {Bool, Int8, UInt8, Int16, UInt16, Int32, UInt32, Int64, UInt64, Float32, Float64}) {
    for (unsigned repeats = 0; repeats < 8; ++repeats) {
      const auto operand = [&](unsigned bit, const Tensor& x) {
        return (repeats & bit) != 0 ? slice(x, 0, 1, 1) : x;
      };
      const Tensor mask = operand(1, remainder(index, 3) == 1);
      const Tensor a = astype(operand(2, remainder(index, 5) * -7), dtype);
      const Tensor b = astype(operand(4, floor_divide(index, 2)), dtype);
      const auto all_of = [&](const Tensor& x) {
        return broadcast_to(x, index.shape()).to_vector<double>();
      };
      const std::vector<double> picks = all_of(mask), firsts = all_of(a);
      std::vector<double> expected = all_of(b);
      for (size_t i = 0; i < picks.size(); ++i) {
        if (picks[i] != 0) expected[i] = firsts[i];
      }
      EXPECT_EQ(all_of(where(mask, a, b)), expected) << name_of(dtype) << " " << repeats;
    }
  }
}

TEST_P(Elementwise, ConversionToIntegersSaturates) {
  const Tensor x = Tensor::from<float>({1.9F, -1.9F, 1e20F, -1e20F, NAN}, {5});
  EXPECT_THAT(astype(x, DType::Int32).to_vector<int64_t>(),
              ElementsAre(1, -1, INT32_MAX, INT32_MIN, 0));
  EXPECT_THAT(astype(x, DType::Bool).to_vector<int>(), ElementsAre(1, 1, 1, 1, 1));
}

TEST_P(Elementwise, IntegerEdgeCasesAreDefined) {
  const Tensor a = Tensor::from<int32_t>({INT32_MIN, 7, -7, 5}, {4});
  const Tensor b = Tensor::from<int32_t>({-1, -2, 2, 0}, {4});
  EXPECT_THAT(floor_divide(a, b).to_vector<int>(), ElementsAre(INT32_MIN, -4, -4, 0));
  EXPECT_THAT(remainder(a, b).to_vector<int>(), ElementsAre(0, -1, 1, 0));
  EXPECT_THAT((a * b).to_vector<int>(), ElementsAre(INT32_MIN, -14, -14, 0));
  EXPECT_THAT(left_shift(a, 40).to_vector<int>(), ElementsAre(0, 0, 0, 0));
  EXPECT_THROW(power(a, b), ValueError);
}

TEST_P(Elementwise, RandomBitsAreThreefry) {
  // The known-answer vectors of the Random123 library.
  const Tensor keys = Tensor::from<uint64_t>({0, UINT64_MAX, 0x0370734413198A2E}, {3, 1});
  const Tensor counters = Tensor::from<uint64_t>({0, UINT64_MAX, 0x85A308D3243F6A88}, {3, 1});
  const Tensor bits =
      ops::elementwise(Opcode::RandomBits, {keys, concatenate(Tensors(37, counters), 1)});
  EXPECT_TRUE(all(bits == Tensor::from<uint32_t>({0x6B200159, 0x1CB996FC, 0xC4923A9C}, {3, 1}))
                  .item<bool>());
}

TEST(InverseErf, InvertsErf) {
  for (const double x : {0.0, 1e-12, -1e-4, 0.3, -1.0, 2.5}) {
    EXPECT_NEAR(inverse_erf(std::erf(x)), x, 1e-13 * std::abs(x));
  }
}

}  // namespace
}  // namespace plait::testing
