#include <algorithm>

#include "compile/passes.h"
#include "compile/rewriter.h"

namespace plait::compile {
namespace {

using ir::Primitive;
using ir::Value;

class EpilogueFuser {
 public:
  EpilogueFuser(const ir::Graph& old, Epilogues kind)
      : old_(old),
        kind_(kind),
        uses_(old.count_uses()),
        rewriter_(old),
        graph_(rewriter_.graph()) {}

  ir::Graph run() && {
    for (const ir::Node& node : old_.nodes) {
      const bool commutes =
          node.is(Opcode::Add) || node.is(Opcode::Multiply) || node.is(Opcode::Minimum);
      const bool fused =
          ((commutes || node.is(Opcode::Gate) || node.is(Opcode::Subtract)) && fuse(node, 1)) ||
          ((commutes || node.is(Opcode::Relu) || node.is(Opcode::Subtract)) && fuse(node, 0)) ||
          (node.is(Opcode::RoundBFloat16) && kind_ == Epilogues::Extended && fuse(node, 0));
      if (fused) continue;
      const auto pass = [&](const ir::Graph& held) { return fuse_epilogues(held, kind_); };
      rewriter_.copy(node, pass);
    }
    return without_dead_nodes(std::move(rewriter_).finish());
  }

 private:
  bool takes_epilogue(const ir::Node& node) const {
    const ir::NativeOp* native = node.attributes.native;
    return node.primitive == Primitive::Matmul || (native != nullptr && native->takes_epilogue) ||
           (node.primitive == Primitive::WindowDot && kind_ == Epilogues::Extended);
  }

  /// The new graph's product behind an old value, if nothing else uses it. A reshape may lie
  /// between them.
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
    return identical(product(own), product(shape)) ? std::optional(*node) : std::nullopt;
  }

  /// Tells whether all that `epilogue` does can come before a scale, and if so puts it there.
  bool make_room_to_scale(Epilogue& epilogue) const {
    const bool rounds = epilogue.rounds_product;
    if (kind_ == Epilogues::Extended &&
        epilogue == Epilogue{.bias = true, .rounds_product = rounds}) {
      epilogue = {.early_bias = true, .rounds_product = rounds};
    }
    return epilogue == Epilogue{.early_bias = epilogue.early_bias,
                                .centre = epilogue.centre,
                                .rounds_product = rounds};
  }

  /// Rounding and a ReLU give the same in either order, unless that has a ceiling.
  static bool add_rounding(Epilogue& epilogue) {
    if (epilogue.has_ceiling()) return false;
    const bool is_affine = epilogue.addend_position() > 2;
    (epilogue.addend ? epilogue.rounds_sum
     : is_affine     ? epilogue.rounds_biased
                     : epilogue.rounds_product) = true;
    return true;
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
    } else if (node.is(Opcode::RoundBFloat16)) {
      if (!add_rounding(epilogue)) return false;
    } else {
      const Value other = rewriter_[node.inputs[1 - side]];
      const Shape& given = graph_.type(other).shape;
      const Shape whole = graph_.type(matmul->outputs[0]).shape;
      const Shape row = {whole.back()};
      const bool is_late = epilogue.addend || epilogue.relu;
      const bool is_row = is_row_of(given, shape, row[0]);
      // A depthwise convolution may leave its sums in the result, before it reads any operand.
      const bool is_whole = identical(given, shape) && matmul->primitive != Primitive::WindowDot;
      if (node.is(Opcode::Gate)) {
        if (!is_whole) return false;
        epilogue.gate = true;
        matmul->inputs.push_back(reshaped(graph_, other, whole));
      } else if (node.is(Opcode::Minimum)) {
        const auto ceiling = number_of(graph_, other);
        if (kind_ == Epilogues::Basic || !epilogue.relu || !(ceiling > 0) ||
            graph_.type(other).dtype != DType::Float32) {
          return false;
        }
        epilogue.ceiling = std::min(epilogue.ceiling, static_cast<float>(ceiling.value_or(0)));
      } else if (node.is(Opcode::Subtract) && side == 0) {
        if (kind_ == Epilogues::Basic || !is_row || epilogue.centre ||
            !make_room_to_scale(epilogue)) {
          return false;
        }
        epilogue.centre = true;
        matmul->inputs.push_back(reshaped(graph_, other, row));
      } else if (node.is(Opcode::Multiply)) {
        const bool is_number = product(given).constant() == 1;
        if (!(is_number || (is_row && kind_ == Epilogues::Extended)) ||
            !make_room_to_scale(epilogue)) {
          return false;
        }
        epilogue.scale = true;
        epilogue.scales_columns = !is_number;
        matmul->inputs.push_back(reshaped(graph_, other, is_number ? Shape{} : row));
      } else if (node.is(Opcode::Add) && !is_late && !epilogue.bias && !epilogue.rounds_biased &&
                 is_row) {
        epilogue.bias = true;
        matmul->inputs.push_back(reshaped(graph_, other, row));
      } else if (!is_late && is_whole && !is_strided(graph_, other)) {
        epilogue.addend = true;
        epilogue.subtracts = node.is(Opcode::Subtract);
        matmul->inputs.push_back(reshaped(graph_, other, whole));
      } else {
        return false;
      }
    }
    const Value fused = graph_.add(matmul->primitive, matmul->inputs, matmul->attributes);
    rewriter_.map(node.outputs[0], reshaped(graph_, fused, shape));
    return true;
  }

  const ir::Graph& old_;
  Epilogues kind_;
  std::vector<int> uses_;
  Rewriter rewriter_;
  ir::Graph& graph_;
};

}  // namespace

ir::Graph fuse_epilogues(const ir::Graph& graph, Epilogues kind) {
  return EpilogueFuser(graph, kind).run();
}

}  // namespace plait::compile
