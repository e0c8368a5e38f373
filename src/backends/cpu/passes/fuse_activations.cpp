// A chain that alone reads a product's result becomes the last part of its epilogue. Each worker
// then runs it on the block that it has just made.
#include <algorithm>

#include "backends/cpu/kernels/chain.h"
#include "backends/cpu/narrow_ops.h"
#include "backends/cpu/packed.h"
#include "backends/cpu/passes/passes.h"
#include "compile/formulas.h"
#include "compile/rewriter.h"

namespace plait::cpu {
namespace {

using namespace compile;
using ir::Primitive;
using ir::Value;

/// Whether it is a Chain, or an Elementwise node that a chain could hold, and gives one float32.
bool is_activation(const ir::Graph& graph, const ir::Node& node) {
  if (node.outputs.size() != 1 || graph.type(node.outputs[0]).dtype != DType::Float32) return false;
  return node.primitive == Primitive::Chain ||
         (node.primitive == Primitive::Elementwise &&
          fits_formula(node.attributes.opcode, DType::Float32));
}

class ActivationFuser {
 public:
  explicit ActivationFuser(const ir::Graph& old)
      : old_(old), uses_(old.count_uses()), rewriter_(old) {}

  ir::Graph run() && {
    for (const ir::Node& node : old_.nodes) {
      if (fuse(node)) continue;
      rewriter_.copy(node, fuse_activations);
    }
    return without_dead_nodes(std::move(rewriter_).finish());
  }

 private:
  /// The product that `value` is the whole of, if nothing else reads that.
  const ir::Node* product_behind(Value value) const {
    const ir::Node* node = uses_[value] == 1 ? old_.producer(value) : nullptr;
    if (node == nullptr) return nullptr;
    if (node->primitive == Primitive::Reshape) return product_behind(node->inputs[0]);
    const bool takes_formula = node->is(kPackedMatmul) || node->is(kConvolve) ||
                               node->is(kWinogradConvolve) || node->is(kPairMatmul) ||
                               node->is(kQuantisedMatmul) ||
                               node->primitive == Primitive::WindowDot;
    return takes_formula ? node : nullptr;
  }

  /// The shape in which a product of `whole` can take `operand`, of a chain of `shape`.
  std::optional<Shape> shape_for(Value operand, const Shape& shape, const Shape& whole) const {
    const ir::Type& type = old_.type(operand);
    if (type.dtype != DType::Float32 || is_strided(old_, operand)) return {};
    if (product(type.shape).constant() == 1) return Shape{};
    if (identical(type.shape, shape)) return whole;
    // A chain of its own joins short rows, which would otherwise be mostly tails.
    constexpr int64_t kWholeVectors = 64;
    const bool is_long_row =
        is_row_of(type.shape, shape, whole.back()) && proven(mod(whole.back(), kWholeVectors) == 0);
    return is_long_row ? std::optional(Shape{whole.back()}) : std::nullopt;
  }

  bool fuse(const ir::Node& node) {
    if (!is_activation(old_, node)) return false;
    const Shape& shape = old_.type(node.outputs[0]).shape;
    // Of several products, the last is the one that is still in cache.
    const ir::Node* product = nullptr;
    int position = 0;
    for (int i = 0; i < std::ssize(node.inputs); ++i) {
      const ir::Node* each = product_behind(node.inputs[i]);
      const ir::Type& type = old_.type(node.inputs[i]);
      if (each != nullptr && (product == nullptr || each > product) &&
          type.dtype == DType::Float32 && identical(type.shape, shape)) {
        product = each;
        position = i;
      }
    }
    if (product == nullptr) return false;

    std::vector<Value> operands = node.inputs;
    std::swap(operands[0], operands[position]);
    Formula formula = formula_of(old_, node);
    for (Formula::Term& term : formula.terms) {
      for (int& operand : term.operands) {
        if (operand == 0 || operand == position) operand = position - operand;
      }
    }
    const Shape& whole = old_.type(product->outputs[0]).shape;
    std::vector<Value> inputs = rewriter_[product->inputs];
    for (const Value operand : std::span(operands).subspan(1)) {
      const auto wanted = shape_for(operand, shape, whole);
      if (!wanted) return false;
      inputs.push_back(reshaped(rewriter_.graph(), rewriter_[operand], *wanted));
    }
    ir::Attributes with = product->attributes;
    with.epilogue.formula_operands = formula.inputs - 1;
    with.formula = std::make_shared<const Formula>(std::move(formula));
    const Value fused =
        rewriter_.graph().add(product->primitive, std::move(inputs), std::move(with));
    rewriter_.map(node.outputs[0], reshaped(rewriter_.graph(), fused, shape));
    return true;
  }

  const ir::Graph& old_;
  std::vector<int> uses_;
  Rewriter rewriter_;
};

}  // namespace

ir::Graph fuse_activations(const ir::Graph& graph) { return ActivationFuser(graph).run(); }

}  // namespace plait::cpu
