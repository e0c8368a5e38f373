// The columns' kernels on strided values, in tiles. The Python tests compare them with TensorFlow.
#include "plait/columns.h"

#include "support.h"

namespace plait::testing {
namespace {

using Ids = std::vector<int64_t>;
using columns::kAbsent;

Tensor words(const Ints& sizes, std::vector<std::string> elements) {
  return Tensor(Array::from_strings(sizes, std::move(elements)));
}

TEST(Columns, ATraceKeepsItsVocabularyAlive) {
  const std::string long_word(40, 'x');
  const Function look_up([&](const Tensors& in) {
    const columns::Vocabulary vocabulary("drink", words({2}, {"tea", long_word}));
    return Tensors{vocabulary.ids(in[0], 1), vocabulary.ids(in[0], 1, -1, false)};
  });
  look_up({words({1}, {"milk"})});
  const Tensors ids = look_up({words({4}, {long_word, "", "gin", "tea"})});
  EXPECT_EQ(ids[0].to_vector<int64_t>(), (Ids{1, kAbsent, 2, 0}));
  EXPECT_EQ(ids[1].to_vector<int64_t>(), (Ids{1, 2, 2, 0}));
}

TEST(Columns, AnIntegerIsHashedAsItsText) {
  const Tensor numbers = Tensor::from(Ids{INT64_MIN, 0, 42}, {3});
  const Tensor texts = words({3}, {"-9223372036854775808", "0", "42"});
  EXPECT_EQ(columns::hash_ids("n", numbers, INT64_MAX).to_vector<int64_t>(),
            columns::hash_ids("n", texts, INT64_MAX).to_vector<int64_t>());
}

TEST(Columns, ACrossCountsEachPairThatIsPresent) {
  const auto counts = [](const Tensors& in) {
    const Tensor ids = columns::identity_ids("slot", transpose(in[0]), 5);
    return Tensors{columns::count_ids(columns::crossed_ids("cross", {ids}, {in[1]}, 7), 7)};
  };
  const Tensors in{Tensor::from(Ids{4, -1, -1, 0, 2, -1}, {2, 3}),
                   words({3, 2}, {"a", "b", "c", "", "e", "f"})};
  const Tensor tiled = Function(counts, {.compile = {.tile_rows = 2}})(in)[0];
  EXPECT_TRUE(close(tiled, counts(in)[0]));
  EXPECT_EQ(sum(tiled, 1).to_vector<float>(), (std::vector<float>{4, 2, 0}));
}

}  // namespace
}  // namespace plait::testing
