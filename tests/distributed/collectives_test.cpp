// A job of one rank. The Python tests launch several.
#include "support.h"

namespace plait::testing {
namespace {

TEST(Distributed, OneRankGetsItsOwnValuesBack) {
  distributed::init();
  const Tensor x = Random(0).uniform({5, 3});
  const Tensors values = {transpose(x), astype(x, DType::Float16), x, zeros({0})};
  const std::vector<Function::Body> collectives = {
      [](const Tensors& in) { return distributed::all_reduce(in); },
      [](const Tensors& in) { return distributed::all_reduce(in, distributed::Reduction::Min); },
      [](const Tensors& in) { return distributed::weighted_mean(in, 4); },
      [](const Tensors& in) { return distributed::broadcast(in); },
  };
  for (const Function::Body& body : collectives) {
    for (const Tensors& results : {body(values), Function(body)(values)}) {
      for (size_t i = 0; i < values.size(); ++i) EXPECT_TRUE(close(results[i], values[i]));
    }
  }
  const Tensor column = slice(x, 1, 0, 1);
  EXPECT_TRUE(close(distributed::all_reduce({column})[0], column));
  EXPECT_TRUE(close(distributed::shard(x), x));
}

TEST(Distributed, TensorsOfOneDtypeShareAMessageThatIsNeverDropped) {
  distributed::init();
  const Function unused([](const Tensors& in) {
    distributed::all_reduce(in);
    return Tensors{};
  });
  unused({ones({2}), ones({3}, DType::Int32), ones({4, 5})});
  EXPECT_EQ(occurrences(unused.graph_text(), "all_reduce"), 2);
}

}  // namespace
}  // namespace plait::testing
