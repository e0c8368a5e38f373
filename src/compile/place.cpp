// On the host are strings, what the device has no kernel for, and the scalars that follow from the
// host's alone: sizes, Python's numbers, loop counters and effect tokens. Predicates are fetched.
//
// Constants and views are added when a node needs them, on the side that it needs them on.
#include <algorithm>

#include "compile/passes.h"
#include "compile/rewriter.h"
#include "runtime/evaluate.h"

namespace plait::compile {
namespace {

using ir::Primitive;
using ir::Value;

/// Each tells whether a value lies on the host.
using Sides = std::vector<bool>;

class Placer {
 public:
  Placer(const ir::Graph& old, const runtime::Backend& backend, const Sides& inputs)
      : old_(old),
        backend_(backend),
        copies_(old.values.size(), {ir::kNoValue, ir::kNoValue}),
        is_device_bound_(old.values.size()) {
    graph_.arguments = old.arguments;
    graph_.updates = old.updates;
    for (size_t i = 0; i < old.inputs.size(); ++i) {
      define(old.inputs[i], graph_.add_input(old.type(old.inputs[i]), inputs[i]));
    }
    for (const ir::Node& node : old.nodes) add(node);
  }

  /// Whether the output had best leave the graph on the host.
  bool gives_on_host(size_t output) const { return crosses_on_host(old_.outputs[output]); }

  ir::Graph finish(const Sides& outputs) && {
    for (size_t i = 0; i < old_.outputs.size(); ++i) {
      graph_.outputs.push_back(get(old_.outputs[i], outputs[i]));
    }
    return std::move(graph_);
  }

 private:
  bool is_string(Value old) const { return old_.type(old).dtype == DType::String; }
  bool is_host_scalar(Value old) const {
    const Shape& shape = old_.type(old).shape;
    return !is_device_bound_[old] &&
           std::ranges::all_of(shape, [](const Dim& size) { return size.constant() == 1; });
  }
  /// Between a graph and one that it holds, any other value goes by way of the device.
  bool crosses_on_host(Value old) const { return is_string(old) || is_host_scalar(old); }

  void define(Value old, Value value) {
    copies_[old][graph_.on_host(value) ? 1 : 0] = value;
    is_device_bound_[old] = !graph_.on_host(value);
  }

  Value emit(Primitive primitive, std::vector<Value> inputs, ir::Attributes attributes, Value old,
             bool on_host) {
    const Value value =
        graph_.add_node(primitive, std::move(inputs), std::move(attributes), {old_.type(old)})
            .outputs[0];
    graph_.values[value].on_host = on_host;
    return value;
  }

  /// What stands for an old value on one side.
  Value get(Value old, bool on_host) {
    Value& copy = copies_[old][on_host ? 1 : 0];
    if (copy == ir::kNoValue) copy = bring(old, on_host);
    return copy;
  }

  Value bring(Value old, bool on_host) {
    const ir::Node* node = old_.producer(old);
    if (node != nullptr && node->primitive == Primitive::Constant) {
      const Device device = on_host ? Device::Cpu : backend_.device();
      const auto array =
          std::make_shared<const Array>(runtime::fetch(*node->attributes.constant, device));
      return emit(Primitive::Constant, {}, {.constant = array}, old, on_host);
    }
    // A slice is fetched without the rest, and a broadcast is sent before it is stretched.
    if (node != nullptr && ir::is_view(node->primitive) && !(on_host && is_device_bound_[old])) {
      return emit(node->primitive, {get(node->inputs[0], on_host)}, node->attributes, old, on_host);
    }
    const bool is_argument =
        !on_host && is_host_scalar(old) && backend_.takes_host_scalars(Primitive::Convert);
    return emit(is_argument ? Primitive::Convert : Primitive::Transfer, {get(old, !on_host)},
                {.dtype = old_.type(old).dtype,
                 .origin = node != nullptr ? node->attributes.origin : nullptr},
                old, on_host);
  }

  void add(const ir::Node& node) {
    if (node.primitive == Primitive::Constant) {
      is_device_bound_[node.outputs[0]] = node.attributes.constant->device() != Device::Cpu;
    } else if (ir::is_view(node.primitive)) {
      is_device_bound_[node.outputs[0]] = is_device_bound_[node.inputs[0]];
    } else if (node.primitive == Primitive::Cond || node.primitive == Primitive::WithSize) {
      add_branches(node);
    } else if (node.is_loop()) {
      add_loop(node);
    } else {
      add_op(node);
    }
  }

  void copy(const ir::Node& node, const Sides& inputs, const Sides& outputs,
            ir::Attributes attributes) {
    std::vector<Value> operands;
    for (size_t i = 0; i < node.inputs.size(); ++i)
      operands.push_back(get(node.inputs[i], inputs[i]));
    const ir::Node& added = graph_.add_node(node.primitive, std::move(operands),
                                            std::move(attributes), old_.types(node.outputs));
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      graph_.values[added.outputs[i]].on_host = outputs[i];
      define(node.outputs[i], added.outputs[i]);
    }
  }

  void add_op(const ir::Node& node) {
    const bool on_host =
        !backend_.supports(node.primitive) || node.attributes.device == Device::Cpu ||
        node.primitive == Primitive::Size ||
        std::ranges::any_of(node.inputs, [&](Value x) { return is_string(x); }) ||
        (node.is_pointwise() &&
         std::ranges::all_of(node.inputs, [&](Value x) { return is_host_scalar(x); }));
    Sides inputs;
    for (const Value x : node.inputs) {
      inputs.push_back(on_host ||
                       (is_host_scalar(x) && backend_.takes_host_scalars(node.primitive)));
    }
    copy(node, inputs, Sides(node.outputs.size(), on_host), node.attributes);
  }

  Sides sides_of_operands(const ir::Node& node) const {
    Sides sides;
    for (const Value x : node.inputs) sides.push_back(crosses_on_host(x));
    return sides;
  }

  void add_branches(const ir::Node& node) {
    Sides inputs = sides_of_operands(node);
    const bool is_cond = node.primitive == Primitive::Cond;
    (is_cond ? inputs.front() : inputs.back()) = true;
    const Sides given(inputs.begin() + (is_cond ? 1 : 0), inputs.end());
    Sides outputs(node.outputs.size(), true);
    std::vector<Placer> branches;
    for (const auto& held : node.attributes.graphs) {
      const Placer& branch = branches.emplace_back(*held, backend_, given);
      for (size_t i = 0; i < outputs.size(); ++i)
        outputs[i] = outputs[i] && branch.gives_on_host(i);
    }
    ir::Attributes with = node.attributes;
    for (size_t i = 0; i < branches.size(); ++i) {
      with.graphs[i] = std::make_shared<const ir::Graph>(std::move(branches[i]).finish(outputs));
    }
    copy(node, inputs, outputs, std::move(with));
  }

  void add_loop(const ir::Node& node) {
    const ir::Loop& loop = node.attributes.loop;
    Sides inputs = sides_of_operands(node);
    for (int i = loop.state; i < loop.state + loop.sequences; ++i)
      inputs[i] = is_string(node.inputs[i]);
    // State stays on the host only if each iteration leaves it there.
    std::optional<Placer> body;
    for (bool has_changed = true; std::exchange(has_changed, false);) {
      body.emplace(*node.attributes.graphs[0], backend_, inputs);
      for (int i = 0; i < loop.state; ++i) {
        if (!inputs[i] || body->gives_on_host(i)) continue;
        inputs[i] = false;
        has_changed = true;
      }
    }
    Sides outputs(inputs.begin(), inputs.begin() + loop.state);
    for (size_t i = loop.state; i < node.outputs.size(); ++i)
      outputs.push_back(is_string(node.outputs[i]));
    if (node.primitive == Primitive::While) inputs.back() = outputs.back() = true;
    ir::Attributes with = node.attributes;
    with.graphs[0] = std::make_shared<const ir::Graph>(std::move(*body).finish(outputs));
    copy(node, inputs, outputs, std::move(with));
  }

  const ir::Graph& old_;
  const runtime::Backend& backend_;
  ir::Graph graph_;
  /// By old value, what stands for it on the device and on the host.
  std::vector<std::array<Value, 2>> copies_;
  /// By old value, whether the host could have it only by a transfer.
  std::vector<bool> is_device_bound_;
};

}  // namespace

ir::Graph place(const ir::Graph& graph, const runtime::Backend& backend) {
  const auto is_string = [&](Value x) { return graph.type(x).dtype == DType::String; };
  Sides inputs;
  for (const Value x : graph.inputs) inputs.push_back(graph.on_host(x) || is_string(x));
  Sides outputs;
  for (const Value x : graph.outputs) outputs.push_back(is_string(x));
  for (const ir::Graph::Update& update : graph.updates)
    outputs[update.output] = inputs[update.input];
  return Placer(graph, backend, inputs).finish(outputs);
}

}  // namespace plait::compile
