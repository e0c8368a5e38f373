#include "compile/used_rows.h"

#include <algorithm>

#include "compile/tile_axes.h"
#include "runtime/evaluate.h"

namespace plait::compile {
namespace {

using ir::Primitive;
using ir::Value;
using enum RowFacts::Elsewhere;

/// The one element that `value` repeats, if it is known.
std::optional<Array> uniform_value(const ir::Graph& graph, Value value) {
  const ir::Node* node = graph.producer(value);
  while (node != nullptr && node->primitive == Primitive::Broadcast) {
    node = graph.producer(node->inputs[0]);
  }
  if (node == nullptr || node->primitive != Primitive::Constant) return std::nullopt;
  const Array& array = *node->attributes.constant;
  if (array.layout().count() != 1) return std::nullopt;
  return array.view(Layout{array.dtype()});
}

bool is_zero(const Array& scalar) {
  return *runtime::copy_as(scalar, DType::Float64).data_as<double>() == 0;
}

class Analysis {
 public:
  explicit Analysis(const ir::Graph& graph) : graph_(graph), facts_(graph.values.size()) {}

  std::vector<RowFacts> run() && {
    for (int i = 0; i < std::ssize(graph_.nodes); ++i) {
      const ir::Node& node = graph_.nodes[i];
      if (is_sparse_gradient(node)) {
        facts_[node.outputs[0]] = {{i}, Zero};
      } else if (node.is_pointwise()) {
        facts_[node.outputs[0]] = facts_of(node, i);
      }
    }
    return std::move(facts_);
  }

 private:
  bool is_sparse_gradient(const ir::Node& node) const {
    if (node.primitive != Primitive::Scatter || node.attributes.combiner != Combiner::Sum ||
        node.attributes.axes[0] != 0 || !is_float(graph_.type(node.outputs[0]).dtype)) {
      return false;
    }
    const auto start = uniform_value(graph_, node.inputs[0]);
    return start && is_zero(*start) &&
           size_seen(product(graph_.type(node.inputs[1]).shape)) <
               size_seen(graph_.type(node.outputs[0]).shape[0]);
  }

  RowFacts facts_of(const ir::Node& node, int index) const {
    RowFacts all{.spoiled_by = index};
    std::vector<int> zero_outside;
    for (const Value input : node.inputs) {
      const RowFacts& given = facts_[input];
      if (given.scatters.empty()) continue;
      if (!identical(graph_.type(input).shape, graph_.type(node.outputs[0]).shape)) return {};
      all.scatters = joined(all.scatters, given.scatters);
      if (given.elsewhere == Zero) zero_outside = joined(zero_outside, given.scatters);
      if (given.elsewhere == Unknown) all.spoiled_by = std::min(all.spoiled_by, given.spoiled_by);
    }
    if (zero_outside.empty()) return all;
    if (keeps_zero(node)) return {zero_outside, Zero};
    if (const auto base = base_of(node, zero_outside)) return {zero_outside, Base, *base};
    return all;
  }

  bool is_zero_elsewhere(Value value) const { return facts_[value].elsewhere == Zero; }

  bool keeps_zero(const ir::Node& node) const {
    const auto& in = node.inputs;
    if (node.is(Opcode::Multiply) || (node.is(Opcode::Divide) && is_zero_elsewhere(in[0]))) {
      return true;
    }
    if (node.is(Opcode::Select) && is_zero_elsewhere(in[1]) && is_zero_elsewhere(in[2]))
      return true;
    // Any other op is asked.
    std::vector<Array> scalars;
    for (const Value input : in) {
      const auto scalar = is_zero_elsewhere(input) ? zero_of(graph_.type(input).dtype)
                                                   : uniform_value(graph_, input);
      if (!scalar) return false;
      scalars.push_back(*scalar);
    }
    const DType dtype = graph_.type(node.outputs[0]).dtype;
    if (node.primitive == Primitive::Elementwise && may_throw(node.attributes.opcode, dtype)) {
      return false;
    }
    std::vector<const Array*> operands(scalars.size());
    std::transform(scalars.begin(), scalars.end(), operands.begin(), [](auto& x) { return &x; });
    return is_zero(runtime::Evaluator(Device::Cpu)
                       .evaluate(node.primitive, node.attributes, {}, operands, {dtype}));
  }

  /// For x + 0, 0 + x and x - 0, where x is state: what is left in the other rows.
  std::optional<Value> base_of(const ir::Node& node, const std::vector<int>& scatters) const {
    if (!node.is(Opcode::Add) && !node.is(Opcode::Subtract)) return std::nullopt;
    const bool is_second = node.is(Opcode::Add) && is_zero_elsewhere(node.inputs[0]);
    const Value kept = node.inputs[is_second ? 1 : 0];
    const RowFacts& own = facts_[kept];
    if (!identical(graph_.type(kept).shape, graph_.type(node.outputs[0]).shape) ||
        (graph_.producer(kept) != nullptr && own.elsewhere != Base)) {
      return std::nullopt;
    }
    return own.scatters == scatters ? own.base : kept;
  }

  static std::vector<int> joined(const std::vector<int>& a, const std::vector<int>& b) {
    std::vector<int> both;
    std::set_union(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(both));
    return both;
  }

  const ir::Graph& graph_;
  std::vector<RowFacts> facts_;
};

}  // namespace

std::vector<RowFacts> find_used_rows(const ir::Graph& graph) { return Analysis(graph).run(); }

Array zero_of(DType dtype) {
  Array zero = Array::empty(dtype, {});
  std::fill_n(zero.data(), size_of(dtype), std::byte{0});
  return zero;
}

bool spans_rows(const ir::Graph& graph, ir::Value value, ir::Value result) {
  const ir::Type& type = graph.type(value);
  return type.rank() == graph.type(result).rank() && !proven(type.shape[0] == 1);
}

}  // namespace plait::compile
