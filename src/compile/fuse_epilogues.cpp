#include <algorithm>

#include "compile/passes.h"
#include "compile/rewriter.h"

namespace plait::compile {
namespace {

using ir::Primitive;
using ir::Value;

bool takes_epilogue(const ir::Node& node) {
  const ir::NativeOp* native = node.attributes.native;
  return node.primitive == Primitive::Matmul || (native != nullptr && native->takes_epilogue);
}

class EpilogueFuser {
 public:
  explicit EpilogueFuser(const ir::Graph& old)
      : old_(old), uses_(old.count_uses()), rewriter_(old), graph_(rewriter_.graph()) {}

  ir::Graph run() && {
    for (const ir::Node& node : old_.nodes) {
      const bool commutes = node.is(Opcode::Add) || node.is(Opcode::Multiply);
      const bool fused =
          ((commutes || node.is(Opcode::Gate) || node.is(Opcode::Subtract)) && fuse(node, 1)) ||
          ((commutes || node.is(Opcode::Relu)) && fuse(node, 0));
      if (!fused)
        rewriter_.copy(node, rewriter_[node.inputs], with_nested(node.attributes, fuse_epilogues));
    }
    return without_dead_nodes(std::move(rewriter_).finish());
  }

 private:
  /// The new graph's product behind an old value, if nothing else uses it. A reshape may lie
  /// between them as long as it keeps the rows whole.
  std::optional<ir::Node> product_behind(Value old) const {
    const ir::Node* old_node = old_.producer(old);
    if (old_node == nullptr || uses_[old] != 1 || !is_float(old_.type(old).dtype) ||
        (old_node->primitive == Primitive::Reshape && uses_[old_node->inputs[0]] != 1)) {
      return std::nullopt;
    }
    const ir::Node* node = graph_.producer(rewriter_[old]);
    if (node->primitive == Primitive::Reshape) node = graph_.producer(node->inputs[0]);
    const Shape& shape = old_.type(old).shape;
    if (node == nullptr || !takes_epilogue(*node) || shape.empty()) return std::nullopt;
    const Shape& own = graph_.type(node->outputs[0]).shape;
    const bool same_rows =
        identical(own.back(), shape.back()) && identical(product(own), product(shape));
    return same_rows ? std::optional(*node) : std::nullopt;
  }

  /// An epilogue would need a copy of it, which costs as much as the pass that it saves.
  bool is_strided(Value value) const {
    const ir::Node* node = graph_.producer(value);
    if (node == nullptr || !ir::is_view(node->primitive)) return false;
    return node->primitive != Primitive::Reshape || is_strided(node->inputs[0]);
  }

  Value reshaped(Value value, const Shape& shape) {
    if (identical(graph_.type(value).shape, shape)) return value;
    return graph_.add(Primitive::Reshape, {value}, {.shape = shape});
  }

  /// Fuses `node` into the product that is its input `side`, if the epilogue's order allows.
  bool fuse(const ir::Node& node, int side) {
    auto matmul = product_behind(node.inputs[side]);
    const Shape& shape = old_.type(node.outputs[0]).shape;
    if (!matmul || !identical(shape, old_.type(node.inputs[side]).shape)) return false;
    Epilogue& epilogue = matmul->attributes.epilogue;
    if (epilogue.gate) return false;
    if (node.is(Opcode::Relu)) {
      epilogue.relu = true;
    } else {
      const Value other = rewriter_[node.inputs[1 - side]];
      const Shape& given = graph_.type(other).shape;
      const Shape whole = graph_.type(matmul->outputs[0]).shape;
      const Shape row = {shape.back()};
      const bool is_late = epilogue.addend || epilogue.relu;
      if (node.is(Opcode::Gate)) {
        if (!identical(given, shape)) return false;
        epilogue.gate = true;
        matmul->inputs.push_back(reshaped(other, whole));
      } else if (node.is(Opcode::Multiply)) {
        if (epilogue != Epilogue{} || product(given).constant() != 1) return false;
        epilogue.scale = true;
        matmul->inputs.push_back(reshaped(other, {}));
      } else if (node.is(Opcode::Add) && !is_late && !epilogue.bias && !given.empty() &&
                 identical(given.back(), row[0]) && same_but_for_ones(given, row)) {
        epilogue.bias = true;
        matmul->inputs.push_back(reshaped(other, row));
      } else if (!is_late && identical(given, shape) && !is_strided(other)) {
        epilogue.addend = true;
        epilogue.subtracts = node.is(Opcode::Subtract);
        matmul->inputs.push_back(reshaped(other, whole));
      } else {
        return false;
      }
    }
    const Value fused = graph_.add(matmul->primitive, matmul->inputs, matmul->attributes);
    rewriter_.map(node.outputs[0], reshaped(fused, shape));
    return true;
  }

  const ir::Graph& old_;
  std::vector<int> uses_;
  Rewriter rewriter_;
  ir::Graph& graph_;
};

}  // namespace

ir::Graph fuse_epilogues(const ir::Graph& graph) { return EpilogueFuser(graph).run(); }

}  // namespace plait::compile
