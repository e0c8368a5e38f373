// The graph verifier.
#include <algorithm>

#include "ir/graph.h"
#include "ir/rules/rules.h"

namespace plait::ir {
namespace {

bool proven_equal(const Type& a, const Type& b) {
  return a.dtype == b.dtype &&
         std::equal(a.shape.begin(), a.shape.end(), b.shape.begin(), b.shape.end(),
                    [](const Dim& x, const Dim& y) { return proven(x == y); });
}

class Verifier {
 public:
  explicit Verifier(const Graph& graph) : graph_(graph), defined_(graph.values.size()) {}

  void run() {
    for (const Value input : graph_.inputs) define(input, -1);
    for (int i = 0; i < std::ssize(graph_.nodes); ++i) check_node(i);
    for (const Value output : graph_.outputs) check_defined(output);
    for (const Graph::Update& update : graph_.updates) {
      if (!proven_equal(graph_.type(graph_.outputs.at(update.output)),
                        graph_.type(graph_.inputs.at(update.input)))) {
        fail("output {} does not have the type of the input it updates.", update.output);
      }
    }
  }

 private:
  void check_defined(Value value) const {
    if (value < 0 || value >= std::ssize(defined_) || !defined_[value]) {
      fail("%{} is used before it is defined.", value);
    }
  }

  void define(Value value, int node) {
    if (value < 0 || value >= std::ssize(defined_) || defined_[value] ||
        graph_.values[value].node != node) {
      fail("%{} does not have exactly one definition.", value);
    }
    defined_[value] = true;
  }

  void check_node(int index) {
    const Node& node = graph_.nodes[index];
    for (const Value input : node.inputs) check_defined(input);
    for (const Value output : node.outputs) define(output, index);
    for (const auto& nested : node.attributes.graphs) Verifier(*nested).run();
    const std::vector<Type> types = graph_.infer(node.primitive, node.inputs, node.attributes);
    if (types.size() != node.outputs.size()) {
      fail("{} should have {} outputs.", describe(node), types.size());
    }
    for (size_t i = 0; i < types.size(); ++i) {
      if (!proven_equal(types[i], graph_.type(node.outputs[i]))) {
        fail("%{} is {}, but {} gives {}.", node.outputs[i], graph_.type(node.outputs[i]),
             describe(node), types[i]);
      }
    }
  }

  const Graph& graph_;
  std::vector<bool> defined_;
};

}  // namespace

void verify(const Graph& graph) {
  try {
    Verifier(graph).run();
  } catch (const Error& error) {
    fail<InternalError>("invalid graph: {}", error.what());
  }
}

}  // namespace plait::ir
