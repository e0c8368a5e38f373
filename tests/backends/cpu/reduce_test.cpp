#include "backends/cpu/each_target.h"
#include "ops/support.h"

namespace plait::testing {
namespace {

using Reduce = EachTarget;
INSTANTIATE_TEST_SUITE_P(Targets, Reduce, all_targets());

std::vector<double> reference(const Tensor& x, const Ints& axes, double start,
                              double (*combine)(double, double)) {
  const Ints& sizes = x.array().sizes();
  Ints kept = sizes;
  for (const int64_t axis : axes) kept[axis] = 1;
  std::vector<double> result(product(kept), start);
  int64_t index = 0;
  for (const double value : x.to_vector<double>()) {
    const int64_t i = index / sizes[2] / sizes[1] % kept[0];
    const int64_t j = index / sizes[2] % sizes[1] % kept[1];
    double& total = result[(i * kept[1] + j) * kept[2] + index++ % sizes[2] % kept[2]];
    total = combine(total, value);
  }
  return result;
}

TEST_P(Reduce, MatchesALoopForAnyAxesAndStrides) {
  Random random(4);
  const std::vector<Ints> large = {{2, 3, 50'001}, {1, 50'001, 6}, {70, 60, 70}, {1, 1, 300'007}};
  for (int trial = 0; trial < 150; ++trial) {
    const Ints sizes = trial < 12 ? large[trial % 4]
                                  : Ints{random.between(1, 4), random.pick<int>({1, 3, 140}),
                                         random.pick<int>({1, 2, 9, 64, 131})};
    const DType dtype = random.pick<DType>({DType::Float32, DType::Float64, DType::Int32});
    const Tensor x = with_random_strides(random.uniform(sizes, dtype, 0, 9), random);
    Ints axes;
    for (int axis = 0; axis < 3; ++axis) {
      if (random.between(0, 1) == 1) axes.push_back(axis);
    }
    SCOPED_TRACE(to_string(sizes) + " over " + to_string(axes));
    ASSERT_TRUE(close(sum(x, axes).to_vector<double>(),
                      reference(x, axes, 0, [](double a, double b) { return a + b; }), 2e-6));
    ASSERT_TRUE(
        close(max(x, axes).to_vector<double>(), reference(x, axes, -INFINITY, std::fmax), 0));
    ASSERT_TRUE(
        close(min(x, axes).to_vector<double>(), reference(x, axes, INFINITY, std::fmin), 0));
  }
}

TEST_P(Reduce, LongSumsKeepTheirAccuracy) {
  const Tensor x = full({500'000, 4}, 0.1, DType::Float32);
  EXPECT_NEAR(sum(x).item<double>(), 200'000, 0.4);
  EXPECT_NEAR(sum(x, 0).to_vector<double>()[3], 50'000, 0.1);
}

TEST_P(Reduce, ExtremesKeepNaNWhereverItIs) {
  for (const int at : {0, 17, 70, 82}) {
    const Tensor x = where(arange(83) == at, NAN, arange(83, DType::Float32));
    EXPECT_TRUE(std::isnan(max(x).item<double>()));
    EXPECT_TRUE(
        std::isnan(min(concatenate(Tensors(2, expand_dims(x, 1)), 1), 0).to_vector<double>()[1]));
    EXPECT_EQ(argmin(x, 0).item<int>(), at);
    EXPECT_EQ(argsort(x).to_vector<int>().back(), at);
  }
}

TEST_P(Reduce, NothingSumsToZeroAndHasNoMaximum) {
  EXPECT_THAT(sum(zeros({0, 2}), 0).to_vector<int>(), ElementsAre(0, 0));
  EXPECT_THAT(message_of<ValueError>([] {
                max(zeros({0, 2}), 0);
              }),
              HasSubstr("max: axis 0 of (0, 2)"));
}

using Gather = EachTarget;
INSTANTIATE_TEST_SUITE_P(Targets, Gather, all_targets());

TEST_P(Gather, GatherAndScatterMatchLoops) {
  Random random(5);
  for (int trial = 0; trial < 40; ++trial) {
    const int width = random.pick<int>({1, 3, 35});
    const Tensor table = with_random_strides(random.uniform({6, width}), random);
    const Tensor updates = with_random_strides(random.uniform({9, width}), random);
    const Tensor indices = random.uniform({9}, DType::Int32, -6.9, 5.9);
    const std::vector<double> rows = table.to_vector<double>();
    const std::vector<double> added = updates.to_vector<double>();
    std::vector<double> gathered;
    std::vector<double> scattered = rows;
    for (const int index : indices.to_vector<int>()) {
      for (int at = (index + 6) % 6 * width, end = at + width; at < end; ++at) {
        scattered[at] += added[gathered.size()];
        gathered.push_back(rows[at]);
      }
    }
    ASSERT_TRUE(close(take(table, indices, 0).to_vector<double>(), gathered, 0));
    ASSERT_TRUE(close(ops::scatter(table, indices, updates, 0, Combiner::Sum).to_vector<double>(),
                      scattered, 1e-6));
  }
}

TEST_P(Gather, AnIndexOutOfRangeThrows) {
  for (const int64_t index : {int64_t{3}, int64_t{-4}, INT64_MIN, INT64_MAX}) {
    EXPECT_THROW(take(zeros({3, 2}), index, 0), IndexError);
    EXPECT_THROW(ops::scatter(zeros({3}), index, 1, 0, Combiner::Replace), IndexError);
  }
  EXPECT_THROW(take(zeros({3}), UINT64_MAX, 0), IndexError);
  EXPECT_THROW(take(zeros({0}), 0, 0), IndexError);
}

}  // namespace
}  // namespace plait::testing
