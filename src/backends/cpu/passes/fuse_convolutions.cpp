// The body of a convolution is Unfold and a product, and its gradients are products and Fold. In a
// tiled loop each such pair becomes one node, so that the patches are never made.
#include <algorithm>

#include "backends/cpu/packed.h"
#include "backends/cpu/passes/passes.h"
#include "compile/rewriter.h"

namespace plait::cpu {
namespace {

using namespace compile;
using ir::Primitive;
using ir::Value;

class ConvolutionFuser {
 public:
  /// Outside a loop, a filter's gradient is one large product, which does better on patches.
  ConvolutionFuser(const ir::Graph& old, bool is_in_loop)
      : old_(old), is_in_loop_(is_in_loop), uses_(old.count_uses()), rewriter_(old) {}

  ir::Graph run() && {
    for (const ir::Node& node : old_.nodes) {
      if (!fuse_unfold(node) && !(is_in_loop_ && fuse_fold(node))) rewriter_.copy(node);
    }
    return without_dead_nodes(std::move(rewriter_).finish());
  }

 private:
  /// What `value` is a reshape of, if a `primitive` makes that.
  const ir::Node* reshaped_from(Primitive primitive, Value value) const {
    const ir::Node* reshape = made_by(old_, value, Primitive::Reshape);
    return reshape != nullptr ? made_by(old_, reshape->inputs[0], primitive) : nullptr;
  }

  /// Whether `matrix` has a row for each position of `patches`.
  bool has_row_for_each(Value matrix, Value patches) const {
    const Shape& flat = old_.type(matrix).shape;
    const Shape& shape = old_.type(patches).shape;
    return flat.size() == 2 && identical(flat[1], shape[shape.size() - 2] * shape.back());
  }

  /// Adds `op` in place of `node`, with the window of `slide`, an Unfold or a Fold.
  void replace(ir::Node node, const ir::NativeOp& op, std::vector<Value> inputs,
               const ir::Node& slide, Value patches) {
    const Shape& shape = old_.type(patches).shape;
    node.primitive = Primitive::Native;
    ir::Attributes& with = node.attributes;
    with.native = &op;
    with.shape = old_.type(node.outputs[0]).shape;
    with.window = slide.attributes.window;
    with.starts = slide.attributes.starts;
    with.starts.insert(with.starts.end(), shape.begin() + 1, shape.end() - 2);
    rewriter_.copy(node, std::move(inputs), with);
  }

  bool fuse_unfold(const ir::Node& node) {
    // Products with fewer columns have kernels of their own, which need the patches in rows.
    constexpr int64_t kLeastColumns = 8;
    const bool is_forward = node.is(kPackedMatmul);
    if (!is_forward && (node.primitive != Primitive::Matmul || !is_in_loop_)) return false;
    Value matrix = node.inputs[0];
    if (!is_forward) {
      const ir::Node* transpose = made_by(old_, matrix, Primitive::Transpose);
      if (transpose == nullptr || transpose->attributes.axes != Ints{1, 0}) return false;
      matrix = transpose->inputs[0];
    }
    const ir::Node* unfold = reshaped_from(Primitive::Unfold, matrix);
    if (unfold == nullptr || !has_row_for_each(matrix, unfold->outputs[0]) ||
        !proven(old_.type(node.outputs[0]).shape.back() >= kLeastColumns)) {
      return false;
    }
    std::vector<Value> inputs = rewriter_[node.inputs];
    inputs[0] = rewriter_[unfold->inputs[0]];
    replace(node, is_forward ? kConvolve : kConvolveFilter, std::move(inputs), *unfold,
            unfold->outputs[0]);
    return true;
  }

  bool fuse_fold(const ir::Node& node) {
    if (node.primitive != Primitive::Fold) return false;
    const Value patches = node.inputs[0];
    const ir::Node* product = reshaped_from(Primitive::Native, patches);
    if (product == nullptr || !product->is(kPackedMatmul) ||
        product->attributes.epilogue != Epilogue{} || uses_[patches] != 1 ||
        uses_[product->outputs[0]] != 1 || !has_row_for_each(product->outputs[0], patches)) {
      return false;
    }
    replace(node, kConvolveBack, rewriter_[product->inputs], node, patches);
    return true;
  }

  const ir::Graph& old_;
  bool is_in_loop_;
  std::vector<int> uses_;
  Rewriter rewriter_;
};

bool has_patches(const ir::Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const ir::Node& node) {
    return node.primitive == Primitive::Unfold || node.primitive == Primitive::Fold;
  });
}

}  // namespace

ir::Graph fuse_frozen_convolutions(ir::Graph graph) {
  return has_patches(graph) ? ConvolutionFuser(graph, false).run() : std::move(graph);
}

ir::Graph fuse_convolutions(ir::Graph graph) {
  for (ir::Node& node : graph.nodes) {
    if (node.primitive != Primitive::Tiled) {
      node.attributes = with_nested(std::move(node.attributes), fuse_convolutions);
    } else if (auto& body = node.attributes.graphs[0]; has_patches(*body)) {
      body = std::make_shared<const ir::Graph>(ConvolutionFuser(*body, true).run());
    }
  }
  return graph;
}

}  // namespace plait::cpu
