#include <algorithm>
#include <numeric>

#include "backends/cpu/each_target.h"

namespace plait::testing {
namespace {

using Largest = EachTarget;
INSTANTIATE_TEST_SUITE_P(Targets, Largest, all_targets());

TEST_P(Largest, AreThoseOfAStableSortWithTiesInfinitiesAndNaN) {
  Random random(3);
  for (int trial = 0; trial < 300; ++trial) {
    const int size = random.pick<int>({5, 64, 65, 200, 1000, 20'001});
    const int k = std::min(size, random.pick<int>({1, 2, 20, 64, 70}));
    const int distinct = random.pick<int>({1, 30, 1'000'000});
    std::vector<float> line(size);
    for (float& value : line) value = static_cast<float>(random.between(-distinct, distinct));
    for (const float odd : {INFINITY, -INFINITY, NAN, -0.0F}) {
      if (random.between(0, 4) == 0) line[random.between(0, size - 1)] = odd;
    }
    if (trial % 7 == 0) line.back() = NAN;

    std::vector<int64_t> expected(size);
    std::iota(expected.begin(), expected.end(), 0);
    std::ranges::stable_sort(expected, [&](int64_t i, int64_t j) {
      return line[i] > line[j] || (std::isnan(line[i]) && !std::isnan(line[j]));
    });
    expected.resize(k);
    const auto [values, indices] = top_k(Tensor::from(line, {size}), k);
    ASSERT_EQ(indices.to_vector<int64_t>(), expected) << "trial " << trial;
  }
}

}  // namespace
}  // namespace plait::testing
