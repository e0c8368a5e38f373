// Nodes as the formulas that chains and generated kernels compute.
#pragma once

#include <numeric>

#include "core/formula.h"
#include "ir/graph.h"

namespace plait::compile {

/// A Chain's own, or one term for a pointwise node.
inline Formula formula_of(const ir::Graph& graph, const ir::Node& node) {
  if (node.primitive == ir::Primitive::Chain) return *node.attributes.formula;
  const auto inputs = static_cast<int>(node.inputs.size());
  Formula::Term term{node.attributes.opcode};
  std::iota(term.operands.begin(), term.operands.begin() + inputs, 0);
  if (node.primitive == ir::Primitive::Convert) term = Formula::Term::copy_of(0);
  term.dtype = graph.type(node.outputs[0]).dtype;
  return {inputs, {term}, {{0, term.dtype}}};
}

}  // namespace plait::compile
