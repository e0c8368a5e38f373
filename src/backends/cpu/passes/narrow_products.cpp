// A product of narrow operands is traced as their conversions and a wide product. This pass looks
// behind the conversions, and gives the product a kernel that reads the operands as they were.
#include <algorithm>

#include "backends/cpu/kernels/narrow.h"
#include "backends/cpu/narrow_ops.h"
#include "backends/cpu/passes/dequantisation.h"
#include "backends/cpu/passes/passes.h"
#include "backends/cpu/passes/roundings.h"
#include "compile/frozen.h"
#include "compile/rewriter.h"
#include "compile/tile_axes.h"

namespace plait::cpu {
namespace {

using namespace compile;
using ir::Primitive;
using ir::Value;

class ProductNarrower {
 public:
  /// `frozen` is null if nothing in the graph is kept between calls.
  ProductNarrower(const ir::Graph& old, const Frozen* frozen, Roundings roundings)
      : old_(old),
        frozen_(frozen),
        roundings_(std::move(roundings)),
        is_folded_(old.values.size()),
        rewriter_(old),
        graph_(rewriter_.graph()) {
    for (const ir::Node& node : old.nodes) {
      if (node.primitive == Primitive::Fold) is_folded_[base_of(old, node.inputs[0])] = true;
    }
  }

  ir::Graph run() && {
    for (const ir::Node& node : old_.nodes) {
      const bool is_narrowed =
          node.primitive == Primitive::Matmul
              ? in_integers(node) || with_codes(node) || in_pairs(node) || rounds_weight(node)
              : node.primitive == Primitive::Convert && give_floats(node);
      if (is_narrowed) continue;
      const auto inner = frozen_ != nullptr && node.is_loop()
                             ? std::optional(Frozen(node, *frozen_))
                             : std::nullopt;
      const auto pass = [&](const ir::Graph& held) {
        return ProductNarrower(held, inner ? &*inner : nullptr,
                               node.is_loop() ? Roundings(node, roundings_) : Roundings(held))
            .run();
      };
      rewriter_.copy(node, pass);
    }
    return without_dead_nodes(std::move(rewriter_).finish());
  }

 private:
  Value add_native(const ir::NativeOp& op, std::vector<Value> inputs, ir::Attributes with,
                   const ir::Node& product) {
    with.native = &op;
    with.origin = product.attributes.origin;
    return graph_.add(Primitive::Native, std::move(inputs), std::move(with));
  }

  /// In the new graph, the int8 that an operand was converted from.
  std::optional<Value> bytes_behind(Value operand) {
    const ir::Node* convert = made_by(old_, base_of(old_, operand), Primitive::Convert);
    if (convert == nullptr || old_.type(convert->inputs[0]).dtype != DType::Int8) return {};
    return with_views_of(old_, operand, graph_, rewriter_[convert->inputs[0]]);
  }

  bool in_integers(const ir::Node& node) {
    const ir::Type& out = old_.type(node.outputs[0]);
    if (out.dtype != DType::Int32 || out.rank() != 2) return false;
    const auto a = bytes_behind(node.inputs[0]);
    const auto b = bytes_behind(node.inputs[1]);
    if (!a || !b) return false;
    const Shape sizes = graph_.type(*b).shape;
    const int64_t width = panel_width(DType::Float32);
    const Value panels =
        add_native(kIntegerPack, {*b},
                   {.shape = {ceil_div(sizes[1], width), ceil_div(sizes[0], 4) + 1, width}}, node);
    rewriter_.map(node.outputs[0], add_native(kIntegerMatmul, {*a, panels},
                                              {.dtype = DType::Int32, .shape = out.shape}, node));
    return true;
  }

  /// An integer product converts its sums itself.
  bool give_floats(const ir::Node& convert) {
    const Value sums = base_of(old_, convert.inputs[0]);
    const ir::Node* found = graph_.producer(rewriter_[sums]);
    if (convert.attributes.dtype != DType::Float32 || found == nullptr ||
        !found->is(kIntegerMatmul)) {
      return false;
    }
    ir::Node product = *found;
    product.attributes.dtype = DType::Float32;
    const Value floats = graph_.add(product.primitive, product.inputs, product.attributes);
    rewriter_.map(convert.outputs[0], with_views_of(old_, convert.inputs[0], graph_, floats));
    return true;
  }

  template <class T>
  Value scalar(T number) {
    const Array array = Array::empty(dtype_of<T>(), {});
    *array.data_as<T>() = number;
    return graph_.add_constant(array);
  }

  Value table_of(const GroupTable& table, float otherwise) {
    if (table.value == ir::kNoValue) return scalar(otherwise);
    Value value = rewriter_[table.value];
    for (auto step = table.steps.rbegin(); step != table.steps.rend(); ++step) {
      value = graph_.add((*step)->primitive, {value}, (*step)->attributes);
    }
    return value;
  }

  Value broadcast(Value value, const Shape& shape) {
    if (identical(graph_.type(value).shape, shape)) return value;
    const Value row = reshaped(graph_, value, {product(graph_.type(value).shape)});
    return graph_.add(Primitive::Broadcast, {row}, {.shape = shape});
  }

  bool with_codes(const ir::Node& node) {
    if (frozen_ == nullptr || (*frozen_)(node.inputs[0])) return false;
    const auto found = find_dequantisation(old_, node.inputs[1]);
    const auto is_known = [&](Value value) { return value == ir::kNoValue || (*frozen_)(value); };
    if (!found || !std::ranges::all_of(std::array{found->codes, found->zeros.value,
                                                  found->scales.value, found->groups},
                                       is_known)) {
      return false;
    }
    Value scales = table_of(found->scales, 1);
    if (found->divides) {
      scales =
          graph_.add(Primitive::Elementwise, {scalar(1.0F), scales}, {.opcode = Opcode::Divide});
    }
    const Shape tables = {found->coding.groups, found->columns};
    const Value groups =
        found->groups != ir::kNoValue ? rewriter_[found->groups] : scalar(int64_t{0});
    // A matrix and its transpose share one packed copy.
    ir::Coding coding = found->coding;
    coding.is_transposed = false;
    const Value packed = add_native(
        kQuantisedPack,
        {reshaped(graph_, rewriter_[found->codes], {found->rows, found->columns}),
         broadcast(table_of(found->zeros, 0), tables), broadcast(scales, tables),
         broadcast(groups, {found->rows})},
        {.coding = coding, .shape = {quantised_words(found->rows, found->columns, coding)}}, node);
    rewriter_.map(
        node.outputs[0],
        add_native(kQuantisedMatmul, {rewriter_[node.inputs[0]], packed},
                   {.coding = found->coding, .shape = old_.type(node.outputs[0]).shape}, node));
    return true;
  }

  /// A weight need not be rounded before a product that does so itself.
  Value unrounded(Value operand) {
    const ir::Node* node = old_.producer(base_of(old_, operand));
    if (node == nullptr || !node->is(Opcode::RoundBFloat16) ||
        old_.producer(node->inputs[0]) != nullptr) {
      return rewriter_[operand];
    }
    return with_views_of(old_, operand, graph_, rewriter_[node->inputs[0]]);
  }

  bool in_pairs(const ir::Node& node) {
    // Pairing would cost a smaller product more than it saved.
    static constexpr int64_t kLeastSize = 16;
    const ir::Type& b = old_.type(node.inputs[1]);
    const auto is_large = [](const Dim& size) {
      return size.constant().value_or(kLeastSize) >= kLeastSize;
    };
    // A convolution's kernels read its patches where they lie, in float32.
    const auto suits = [&](Value operand) {
      return roundings_.fits(operand, DType::BFloat16) &&
             made_by(old_, base_of(old_, operand), Primitive::Unfold) == nullptr;
    };
    if (!multiplies_pairs() || b.dtype != DType::Float32 || is_folded_[node.outputs[0]] ||
        !std::all_of(b.shape.end() - 2, b.shape.end(), is_large) ||
        !std::ranges::all_of(node.inputs, suits)) {
      return false;
    }
    ir::Attributes with = node.attributes;
    with.rounds_operands = true;
    rewriter_.copy(node, {unrounded(node.inputs[0]), unrounded(node.inputs[1])}, std::move(with));
    return true;
  }

  /// Only for a weight that is trained, and too large for a tiled loop to pack. The rounded form of
  /// any other is made once for many products.
  bool rounds_weight(const ir::Node& node) {
    const ir::Type& b = old_.type(node.inputs[1]);
    const ir::Node* rounding = old_.producer(base_of(old_, node.inputs[1]));
    if (rounding == nullptr || !rounding->is(Opcode::RoundBFloat16) || b.rank() != 2 ||
        b.bytes().constant().value_or(0) <= kMostWholeBytes || !is_trained(rounding->inputs[0]) ||
        is_folded_[node.outputs[0]] ||
        made_by(old_, base_of(old_, node.inputs[0]), Primitive::Unfold) != nullptr) {
      return false;
    }
    rewriter_.map(node.outputs[0],
                  add_native(kRoundingMatmul,
                             {rewriter_[node.inputs[0]], unrounded(node.inputs[1])}, {}, node));
    return true;
  }

  bool is_trained(Value value) const {
    return std::ranges::any_of(
        old_.updates, [&](const auto& update) { return old_.inputs[update.input] == value; });
  }

  const ir::Graph& old_;
  const Frozen* frozen_;
  Roundings roundings_;
  /// By value.
  std::vector<bool> is_folded_;
  Rewriter rewriter_;
  ir::Graph& graph_;
};

}  // namespace

ir::Graph narrow_products(const ir::Graph& graph, bool keeps_frozen) {
  const Frozen frozen(graph);
  return ProductNarrower(graph, keeps_frozen ? &frozen : nullptr, Roundings(graph)).run();
}

}  // namespace plait::cpu
