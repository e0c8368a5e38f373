// Rules of the primitives that hold graphs.
#include "core/polynomial.h"
#include "ir/graph.h"
#include "ir/rules.h"

namespace plait::ir {
namespace {

Types types_of(const Graph& graph, const std::vector<Value>& values) {
  Types types;
  for (const Value value : values) types.push_back(graph.type(value));
  return types;
}

/// Both primitives have one input of their own, on one side or the other.
void check_inputs(std::string_view op, InputTypes in, int first, const Types& wanted) {
  if (in.size() - first != std::ssize(wanted)) {
    fail("{}: its graph takes {} values, not {}.", op, wanted.size(), in.size() - first);
  }
  for (int i = first; i < in.size(); ++i) {
    if (!decide_equal(in[i], wanted[i - first])) {
      fail("{}: its graph takes {}, not {}.", op, wanted[i - first], in[i]);
    }
  }
}

Types infer_cond(InputTypes in, const Attributes& with) {
  if (in[0].dtype != DType::Bool || in[0].rank() != 0) {
    fail<TypeError>("cond: the predicate must be a bool scalar, not {}.", in[0]);
  }
  std::vector<Types> results;
  for (const auto& branch : with.graphs) {
    check_inputs("cond", in, 1, types_of(*branch, branch->inputs));
    results.push_back(types_of(*branch, branch->outputs));
  }
  const Types& if_true = results.at(0);
  const Types& if_false = results.at(1);
  if (if_true.size() != if_false.size()) {
    fail("cond: one branch gives {} tensors and the other {}.", if_true.size(), if_false.size());
  }
  for (size_t i = 0; i < if_true.size(); ++i) {
    if (!decide_equal(if_true[i], if_false[i])) {
      fail("cond: one branch gives {} where the other gives {}.", if_true[i], if_false[i]);
    }
  }
  return if_true;
}

Types infer_tiled(InputTypes in, const Attributes& with) {
  const Graph& body = *with.graphs.at(0);
  const Tiling& tiling = *with.tiling;
  const auto whole = [&](Types types) {
    for (Type& type : types) {
      for (Dim& size : type.shape) {
        size = substitute(size, [&](SymbolId symbol) {
          return symbol == as_symbol(tiling.rows) ? std::optional(tiling.extent) : std::nullopt;
        });
      }
    }
    return types;
  };
  check_inputs("tiled loop", in, 0,
               whole(types_of(body, {body.inputs.begin() + 1, body.inputs.end()})));
  return whole(types_of(body, body.outputs));
}

}  // namespace

const Rules kCondRules = {infer_cond, opaque};
const Rules kTiledRules = {infer_tiled, opaque};

}  // namespace plait::ir
