// A short list of named rules, tried on each node as the graph is rebuilt. None changes any
// result, except that `join_windows` keeps a -0 that the sum would have turned into 0.
#include <algorithm>
#include <cstring>
#include <map>

#include "compile/passes.h"
#include "compile/rewriter.h"
#include "core/strides.h"
#include "runtime/evaluate.h"

namespace plait::compile {
namespace {

using ir::Primitive;
using ir::Value;
using Match = std::optional<Value>;

/// A node that is about to be added to the new graph.
struct Candidate {
  Primitive primitive;
  std::vector<Value> inputs;
  ir::Attributes attributes;
  ir::Type type;
};

constexpr int64_t kMostFolded = int64_t{1} << 16;
/// Keeps the search for the terms of a sum short.
constexpr size_t kMostJoined = 16;

bool is_one(const Dim& size) { return size.constant() == 1; }

/// Whether a slice takes adjacent elements, in order.
bool is_forward(const ir::Attributes& slice) {
  return std::ranges::all_of(slice.steps, [](int64_t step) { return step == 1; });
}

class Simplifier {
 public:
  explicit Simplifier(const ir::Graph& old)
      : old_(old), rewriter_(old), graph_(rewriter_.graph()) {}

  ir::Graph run() && {
    for (const ir::Node& node : old_.nodes) {
      if (node.attributes.graphs.empty() && node.outputs.size() == 1) {
        const Value output = node.outputs[0];
        rewriter_.map(output, add({node.primitive, rewriter_[node.inputs], node.attributes,
                                   old_.type(output)}));
      } else if (node.outputs.empty() || !rewriter_.has(node.outputs[0])) {
        add_nested(node);
      }
    }
    return without_dead_nodes(std::move(rewriter_).finish());
  }

 private:
  /// `nested`, with its own copy of each repeated constant that `node` gives it, for rules and
  /// passes to see. The zeros that a gather's gradient starts from are one.
  ir::Graph with_constants(const ir::Node& node, const ir::Graph& nested) const {
    Rewriter inner(nested);
    const int skipped = node.primitive == Primitive::Cond ? 1 : 0;
    const ir::Loop& loop = node.attributes.loop;
    for (size_t i = loop.state + loop.sequences; i < nested.inputs.size(); ++i) {
      Value given = rewriter_[node.inputs[i + skipped]];
      if (const ir::Node* view = made_by(graph_, given, Primitive::Broadcast))
        given = view->inputs[0];
      const ir::Node* source = made_by(graph_, given, Primitive::Constant);
      if (source == nullptr || source->attributes.constant->layout().count() != 1) continue;
      const Value copy = inner.graph().add(Primitive::Constant, {}, source->attributes);
      const ir::Type& type = nested.type(nested.inputs[i]);
      inner.map(nested.inputs[i],
                inner.graph()
                    .add_node(Primitive::Broadcast, {copy}, {.shape = type.shape}, {type})
                    .outputs[0]);
    }
    for (const ir::Node& each : nested.nodes) inner.copy(each);
    return std::move(inner).finish();
  }

  /// A scan that saves values for its gradient gives all that the first one did.
  void add_nested(const ir::Node& node) {
    const uint32_t name = node.attributes.loop.name;
    const auto extends = [&](const ir::Node& other) {
      return other.attributes.loop.extends == name && other.inputs == node.inputs;
    };
    const auto longer = name == 0 ? old_.nodes.end() : std::ranges::find_if(old_.nodes, extends);
    if (longer == old_.nodes.end()) {
      const auto pass = [&](const ir::Graph& nested) {
        return simplify(with_constants(node, nested));
      };
      return rewriter_.copy(node, pass);
    }
    add_nested(*longer);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      rewriter_.map(node.outputs[i], rewriter_[longer->outputs[i]]);
    }
  }

  Value add(Candidate node) {
    using Rule = Match (Simplifier::*)(const Candidate&);
    static constexpr Rule kRules[] = {
        &Simplifier::drop_identity,      &Simplifier::fold_constants,
        &Simplifier::merge_views,        &Simplifier::expose_broadcast,
        &Simplifier::delay_broadcast,    &Simplifier::reshape_for_ones,
        &Simplifier::drop_factor_of_one, &Simplifier::join_windows,
        &Simplifier::cap_relu,           &Simplifier::pick_part,
        &Simplifier::share_equal_node};
    for (const Rule rule : kRules) {
      if (const Match value = (this->*rule)(node)) return *value;
    }
    std::vector<Value>& similar = added_[key_of(node)];
    return similar.emplace_back(graph_
                                    .add_node(node.primitive, std::move(node.inputs),
                                              std::move(node.attributes), {node.type})
                                    .outputs[0]);
  }

  Value view(Primitive primitive, Value x, const Shape& shape) {
    return add({primitive, {x}, {.shape = shape}, {graph_.type(x).dtype, shape}});
  }

  Value constant(const Array& array) {
    return add({Primitive::Constant,
                {},
                {.constant = std::make_shared<const Array>(array)},
                {array.dtype(), to_shape(array.sizes())}});
  }

  const Shape& shape_of(Value value) const { return graph_.type(value).shape; }

  Match drop_identity(const Candidate& node) {
    const bool may_be_identity =
        node.primitive == Primitive::StopGradient || node.primitive == Primitive::Reshape ||
        node.primitive == Primitive::Broadcast || node.primitive == Primitive::Convert ||
        (node.primitive == Primitive::Slice && is_forward(node.attributes)) ||
        (node.primitive == Primitive::Transpose &&
         node.attributes.axes == Ints::range(0, node.type.rank()));
    if (may_be_identity && graph_.type(node.inputs[0]).dtype == node.type.dtype &&
        identical(shape_of(node.inputs[0]), node.type.shape)) {
      return node.inputs[0];
    }
    return {};
  }

  /// Broadcasts are left as nodes, for the rules below to see.
  Match fold_constants(const Candidate& node) {
    if (node.primitive == Primitive::Constant || node.primitive == Primitive::Broadcast ||
        node.primitive == Primitive::Native || !rules_of(node.primitive).is_pure(node.attributes) ||
        !ir::is_constant(node.type.shape) || !ir::is_constant(node.attributes.starts) ||
        !proven(product(node.type.shape) <= kMostFolded)) {
      return {};
    }
    std::vector<const Array*> arrays;
    for (const Value input : node.inputs) {
      const ir::Node* source = made_by(graph_, input, Primitive::Constant);
      if (source == nullptr || source->attributes.constant->device() != Device::Cpu) return {};
      arrays.push_back(source->attributes.constant.get());
    }
    try {
      return constant(runtime::Evaluator(Device::Cpu)
                          .evaluate(node.primitive, node.attributes, {}, arrays, node.type));
    } catch (const std::runtime_error&) {
      // It may lie in a branch that is never taken, so the error belongs to the run.
      return {};
    }
  }

  Match merge_views(const Candidate& node) {
    const ir::Node* inner =
        node.inputs.empty() ? nullptr : made_by(graph_, node.inputs[0], node.primitive);
    if (inner == nullptr) return {};
    const Value source = inner->inputs.empty() ? ir::kNoValue : inner->inputs[0];
    if (node.primitive == Primitive::Reshape &&
        identical(product(shape_of(source)), product(node.type.shape))) {
      return view(Primitive::Reshape, source, node.type.shape);
    }
    if (node.primitive == Primitive::Broadcast && plainly_broadcasts(source, node.type.shape)) {
      return view(Primitive::Broadcast, source, node.type.shape);
    }
    if (node.primitive != Primitive::Transpose) return {};
    Ints order;
    for (const int64_t axis : node.attributes.axes) order.push_back(inner->attributes.axes[axis]);
    return add({Primitive::Transpose, {source}, {.axes = order}, node.type});
  }

  /// A constant with zero strides, and any rearrangement of one repeated element, is a broadcast.
  Match expose_broadcast(const Candidate& node) {
    if (node.primitive == Primitive::Constant) {
      const Array& array = *node.attributes.constant;
      const Layout distinct = without_repeats(array.layout());
      if (distinct.sizes == array.sizes()) return {};
      return view(Primitive::Broadcast, constant(array.view(distinct)), node.type.shape);
    }
    if (node.primitive != Primitive::Reshape && node.primitive != Primitive::Transpose) return {};
    const ir::Node* inner = made_by(graph_, node.inputs[0], Primitive::Broadcast);
    if (inner == nullptr || !is_one(product(shape_of(inner->inputs[0])))) return {};
    return view(Primitive::Broadcast, view(Primitive::Reshape, inner->inputs[0], {}),
                node.type.shape);
  }

  bool plainly_broadcasts(Value value, const Shape& target) const {
    const Shape& shape = shape_of(value);
    return std::equal(shape.rbegin(), shape.rend(), target.rbegin(),
                      [](const Dim& a, const Dim& b) { return is_one(a) || identical(a, b); });
  }

  /// f(broadcast(x)) is broadcast(f(x)), which computes each value once.
  Match delay_broadcast(const Candidate& node) {
    if (node.primitive != Primitive::Elementwise && node.primitive != Primitive::Convert) return {};
    std::vector<Value> inputs = node.inputs;
    for (Value& input : inputs) {
      if (const ir::Node* inner = made_by(graph_, input, Primitive::Broadcast))
        input = inner->inputs[0];
      if (!plainly_broadcasts(input, node.type.shape)) return {};
    }
    if (inputs == node.inputs) return {};
    ir::Type type = graph_.infer(node.primitive, inputs, node.attributes)[0];
    const Value small = add({node.primitive, std::move(inputs), node.attributes, std::move(type)});
    return view(Primitive::Broadcast, small, node.type.shape);
  }

  /// Moving only axes of size 1 is a reshape, which is known to keep memory contiguous.
  Match reshape_for_ones(const Candidate& node) {
    if (node.primitive != Primitive::Transpose) return {};
    Ints moved;
    for (const int64_t axis : node.attributes.axes) {
      if (!is_one(shape_of(node.inputs[0])[axis])) moved.push_back(axis);
    }
    if (!std::is_sorted(moved.begin(), moved.end())) return {};
    return view(Primitive::Reshape, node.inputs[0], node.type.shape);
  }

  Match drop_factor_of_one(const Candidate& node) {
    const Opcode opcode = node.attributes.opcode;
    if (node.primitive != Primitive::Elementwise ||
        (opcode != Opcode::Multiply && opcode != Opcode::Divide)) {
      return {};
    }
    for (int side = opcode == Opcode::Multiply ? 0 : 1; side < 2; ++side) {
      const ir::Node* factor = made_by(graph_, node.inputs[side], Primitive::Constant);
      const Value other = node.inputs[1 - side];
      if (factor != nullptr && factor->attributes.constant->layout().count() == 1 &&
          identical(shape_of(other), node.type.shape) &&
          *runtime::copy_as(*factor->attributes.constant, DType::Float64).data_as<double>() == 1) {
        return other;
      }
    }
    return {};
  }

  /// ReLU6 is traced as where(6 <= x, 6, relu(x)), for its gradient's sake.
  Match cap_relu(const Candidate& node) {
    if (node.primitive != Primitive::Elementwise || node.attributes.opcode != Opcode::Select)
      return {};
    const ir::Node* test = graph_.producer(node.inputs[0]);
    const ir::Node* relu = graph_.producer(node.inputs[2]);
    const Value ceiling = node.inputs[1];
    if (test == nullptr || relu == nullptr || !test->is(Opcode::LessEqual) ||
        !relu->is(Opcode::Relu) || test->inputs != std::vector{ceiling, relu->inputs[0]} ||
        !(number_of(graph_, ceiling) > 0)) {
      return {};
    }
    return add({Primitive::Elementwise,
                {node.inputs[2], ceiling},
                {.opcode = Opcode::Minimum, .origin = node.attributes.origin},
                node.type});
  }

  /// A slice of a concatenation that lies within one part is a slice of that.
  Match pick_part(const Candidate& node) {
    if (node.primitive != Primitive::Slice || !is_forward(node.attributes)) return {};
    const ir::Node* whole = made_by(graph_, node.inputs[0], Primitive::Concatenate);
    if (whole == nullptr) return {};
    const int64_t axis = whole->attributes.axes[0];
    Shape starts = node.attributes.starts;
    for (const Value part : whole->inputs) {
      if (!proven(starts[axis] >= 0)) break;
      if (proven(starts[axis] + node.type.shape[axis] <= shape_of(part)[axis])) {
        Candidate slice = node;
        slice.inputs = {part};
        slice.attributes.starts = std::move(starts);
        return add(std::move(slice));
      }
      starts[axis] = starts[axis] - shape_of(part)[axis];
    }
    return {};
  }

  /// The gradients of a split are a sum of its parts, each padded with zeros. If they fill the
  /// whole, that is their concatenation.
  Match join_windows(const Candidate& node) {
    if (node.primitive != Primitive::Elementwise || node.attributes.opcode != Opcode::Add)
      return {};
    std::map<int64_t, Value> parts;
    int axis = ir::kNoAxis;
    for (std::vector<Value> terms = node.inputs; !terms.empty();) {
      const ir::Node* term = graph_.producer(terms.back());
      if (term == nullptr || !identical(shape_of(terms.back()), node.type.shape)) return {};
      terms.pop_back();
      if (term->is(Opcode::Add) && terms.size() + parts.size() < kMostJoined) {
        terms.insert(terms.end(), term->inputs.begin(), term->inputs.end());
        continue;
      }
      if (term->primitive != Primitive::Pad) return {};
      const ir::Attributes& with = term->attributes;
      for (int i = 0; i < node.type.rank(); ++i) {
        if (with.steps[i] != 1) return {};
        if (identical(shape_of(term->inputs[0])[i], with.shape[i])) continue;
        if (std::exchange(axis, i) != i && !parts.empty()) return {};
      }
      if (axis == ir::kNoAxis || !with.starts[axis].is_constant()) return {};
      if (!parts.emplace(*with.starts[axis].constant(), term->inputs[0]).second) return {};
    }
    std::vector<Value> in_order;
    Shape filled = node.type.shape;
    Dim end = 0;
    for (const auto& [start, part] : parts) {
      filled[axis] = shape_of(part)[axis];
      if (end.constant() != start || !identical(shape_of(part), filled)) return {};
      end = end + filled[axis];
      in_order.push_back(part);
    }
    if (!identical(end, node.type.shape[axis])) return {};
    return add({Primitive::Concatenate,
                std::move(in_order),
                {.axes = {axis}, .origin = node.attributes.origin},
                node.type});
  }

  Match share_equal_node(const Candidate& node) {
    for (const Value value : added_[key_of(node)]) {
      if (same_attributes(graph_.producer(value)->attributes, node.attributes)) return value;
    }
    return {};
  }

  /// Constants have no inputs, so their first bytes tell them apart.
  using Key = std::tuple<Primitive, std::vector<Value>, uint64_t>;
  static Key key_of(const Candidate& node) {
    uint64_t first = 0;
    if (const auto& array = node.attributes.constant;
        array && array->layout().count() > 0 && array->device() == Device::Cpu) {
      std::memcpy(&first, array->data(), size_of(array->dtype()));
    }
    return {node.primitive, node.inputs, first};
  }

  const ir::Graph& old_;
  Rewriter rewriter_;
  ir::Graph& graph_;
  std::map<Key, std::vector<Value>> added_;
};

}  // namespace

ir::Graph simplify(const ir::Graph& graph) { return Simplifier(graph).run(); }

}  // namespace plait::compile
