#include "backends/cuda/passes/narrow_products.h"

#include "compile/rewriter.h"
#include "ir/rules/product.h"

namespace plait::cuda {
namespace {

using ir::Primitive;
using ir::Value;

ir::Types infer_widening_matmul(ir::InputTypes in, const ir::Attributes& with) {
  const ir::Type left{with.dtype, in[0].shape};
  const ir::Type right{with.dtype, in[1].shape};
  std::vector<const ir::Type*> widened = {&left, &right};
  for (int i = 2; i < in.size(); ++i) widened.push_back(&in[i]);
  return ir::rules_of(Primitive::Matmul).infer(ir::InputTypes(widened), with);
}

/// What was converted to give `operand` or the array that it views, if that is halves or bytes.
std::optional<Value> narrow_source(const ir::Graph& graph, Value operand) {
  const ir::Node* conversion =
      compile::made_by(graph, compile::base_of(graph, operand), Primitive::Convert);
  if (conversion == nullptr) return std::nullopt;
  using enum DType;
  const Value source = conversion->inputs[0];
  const DType from = graph.type(source).dtype;
  const bool is_narrow = from == Float16 || from == BFloat16 || from == Int8 || from == UInt8;
  return is_narrow ? std::optional(source) : std::nullopt;
}

}  // namespace

const ir::NativeOp kWideningMatmul = {"WideningMatmul", infer_widening_matmul, ir::product_flops,
                                      ir::sizes_of_product, true};

ir::Graph widen_in_products(const ir::Graph& graph) {
  compile::Rewriter rewriter(graph);
  for (const ir::Node& old : graph.nodes) {
    ir::Node node = old;
    node.inputs = rewriter[old.inputs];
    node.attributes = compile::with_nested(old.attributes, widen_in_products);
    for (int side = 0; side < 2 && old.primitive == Primitive::Matmul; ++side) {
      const std::optional<Value> source = narrow_source(graph, old.inputs[side]);
      if (!source) continue;
      node.inputs[side] =
          compile::with_views_of(graph, old.inputs[side], rewriter.graph(), rewriter[*source]);
      node.primitive = Primitive::Native;
      node.attributes.native = &kWideningMatmul;
      node.attributes.dtype = graph.type(old.outputs[0]).dtype;
    }
    rewriter.copy(node, node.inputs, node.attributes);
  }
  return compile::without_dead_nodes(std::move(rewriter).finish());
}

}  // namespace plait::cuda
