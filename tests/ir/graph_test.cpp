#include "ir/graph.h"

#include "core/sizes/polynomial.h"
#include "support.h"

namespace plait::testing {
namespace {

using ir::Primitive;

ir::Graph row_sums() {
  ir::Graph graph;
  const ir::Value x = graph.add_input({DType::Float32, {make_symbol("batch"), 3}});
  const ir::Value y = graph.add(Primitive::Elementwise, {x}, {.opcode = Opcode::Exp});
  graph.outputs = {graph.add(Primitive::Reduce, {y}, {.combiner = Combiner::Sum, .axes = {1}})};
  return graph;
}

TEST(Graph, PrintsEachNodeWithItsType) {
  EXPECT_EQ(to_string(row_sums()),
            "graph(%0: float32(batch, 3))\n"
            "  %1: float32(batch, 3) = exp %0\n"
            "  %2: float32(batch,) = Reduce sum axes=(1,) %1\n"
            "  return %2\n");
}

TEST(Graph, TheVerifierFindsEachKindOfDamage) {
  EXPECT_NO_THROW(verify(row_sums()));
  const auto complaint = [](void (*damage)(ir::Graph&)) {
    ir::Graph graph = row_sums();
    damage(graph);
    return message_of<InternalError>([&] { verify(graph); });
  };
  EXPECT_THAT(complaint([](ir::Graph& g) { g.nodes[0].inputs = {2}; }),
              HasSubstr("before it is defined"));
  EXPECT_THAT(complaint([](ir::Graph& g) { g.outputs = {9}; }), HasSubstr("before it is defined"));
  EXPECT_THAT(complaint([](ir::Graph& g) { g.nodes[1].outputs = {1}; }),
              HasSubstr("one definition"));
  EXPECT_THAT(complaint([](ir::Graph& g) { g.values[2].type.shape = {1}; }),
              HasSubstr("gives float32(batch,)"));
  EXPECT_THAT(complaint([](ir::Graph& g) { g.updates = {{0, 0}}; }), HasSubstr("input it updates"));
}

TEST(Graph, AReshapeLinksOnlyAxesThatAreCutAlike) {
  const Dim n = make_symbol("n");
  const auto linked = [](const Shape& from, const Shape& to) {
    ir::Graph graph;
    graph.add(Primitive::Reshape, {graph.add_input({DType::Float32, from})}, {.shape = to});
    std::vector<std::pair<int, int>> pairs;
    for (const ir::AxisLink& link : graph.links(graph.nodes[0]))
      pairs.emplace_back(link.inputs[0], link.output);
    return pairs;
  };
  EXPECT_THAT(linked({n, 4, 6}, {4 * n, 6}), ElementsAre(std::pair(0, 0), std::pair(2, 1)));
  EXPECT_THAT(linked({n, 4}, {1, n, 4}), ElementsAre(std::pair(0, 1), std::pair(1, 2)));
  EXPECT_THAT(linked({n, 4}, {4, n}), ElementsAre());
}

}  // namespace
}  // namespace plait::testing
