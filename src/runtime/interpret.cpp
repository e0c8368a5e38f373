#include "runtime/interpret.h"

#include <algorithm>

#include "core/fail.h"
#include "core/host.h"
#include "runtime/evaluate.h"
#include "runtime/operation.h"

namespace plait::runtime {
namespace {

using Arrays = std::vector<Array>;
using ir::Primitive;

bool is_true(const Array& flag) { return *flag.data() != std::byte{0}; }

Array row_at(const Array& array, int64_t index) {
  return array.view(row_of(array.layout()), index * array.layout().strides[0]);
}

Arrays run_while(const ir::Node& node, const Bindings& sizes, Arrays inputs, Probe probe) {
  const int state = node.attributes.loop.state;
  bool continues = is_true(inputs.back());
  inputs.pop_back();
  const Array turns = Array::empty(DType::Int64, {});
  for (*turns.data_as<int64_t>() = 0; continues; ++*turns.data_as<int64_t>(), poll_interrupt()) {
    const Arrays next = interpret(*node.attributes.graphs[0], sizes, inputs, probe);
    std::copy_n(next.begin(), state, inputs.begin());
    continues = is_true(next.back());
  }
  inputs.resize(state);
  inputs.push_back(turns);
  return inputs;
}

Arrays run_scan(const ir::Graph& graph, const ir::Node& node, const Bindings& sizes,
                const Arrays& inputs, Probe probe) {
  const auto [state, sequences, reverse, name, extends] = node.attributes.loop;
  const int64_t length = sizes(node.attributes.starts[0]);
  Arrays outputs(inputs.begin(), inputs.begin() + state);
  for (size_t i = state; i < node.outputs.size(); ++i) {
    const ir::Type& type = graph.type(node.outputs[i]);
    outputs.push_back(Array::empty(type.dtype, sizes(type.shape)));
  }
  Arrays given = inputs;
  for (int64_t turn = 0; turn < length; ++turn, poll_interrupt()) {
    const int64_t at = reverse ? length - 1 - turn : turn;
    std::copy_n(outputs.begin(), state, given.begin());
    for (int i = state; i < state + sequences; ++i) given[i] = row_at(inputs[i], at);
    const Arrays next = interpret(*node.attributes.graphs[0], sizes, given, probe);
    std::copy_n(next.begin(), state, outputs.begin());
    for (size_t i = state; i < next.size(); ++i) {
      const Array row = row_at(outputs[i], at);
      cpu::prepare_copy(next[i].layout(), row.layout(), 1)
          .run(std::array{next[i].data(), row.data()}.data(), nullptr);
      if (row.dtype() == DType::String) row.retain(next[i]);
    }
  }
  return outputs;
}

Arrays run_node(const ir::Graph& graph, const ir::Node& node, const Bindings& sizes, Arrays inputs,
                Probe probe) {
  const auto& graphs = node.attributes.graphs;
  switch (node.primitive) {
    case Primitive::Cond:
      return interpret(*graphs[is_true(inputs[0]) ? 0 : 1], sizes, std::span(inputs).subspan(1),
                       probe);
    case Primitive::While: return run_while(node, sizes, std::move(inputs), probe);
    case Primitive::Scan: return run_scan(graph, node, sizes, inputs, probe);
    case Primitive::WithSize:
      return interpret(*graphs[0], with_size_set(sizes, node.attributes, inputs.back().data()),
                       std::span(inputs).first(inputs.size() - 1), probe);
    default: break;
  }
  std::vector<const Array*> operands;
  for (const Array& input : inputs) operands.push_back(&input);
  try {
    if (node.primitive == Primitive::Call) {
      std::vector<ir::Type> types(node.outputs.size());
      for (size_t i = 0; i < types.size(); ++i) types[i] = graph.type(node.outputs[i]);
      return evaluate_call(*node.attributes.callee, sizes, operands, types);
    }
    const ir::Type& type = graph.type(node.outputs[0]);
    OpTimer timer(probe, node.primitive, operands, type, sizes);
    Array result = evaluate(node.primitive, node.attributes, sizes, operands, type);
    if (timer.stop()) timer.report(node, &node, operands, result);
    return {std::move(result)};
  } catch (const Error&) {
    rethrow_with_origin(node.attributes.origin.get());
  }
}

}  // namespace

Arrays interpret(const ir::Graph& graph, const Bindings& sizes, std::span<const Array> inputs,
                 Probe probe) {
  Arrays arrays(graph.values.size());
  std::vector<int> uses = graph.count_uses();
  const auto take = [&](const std::vector<ir::Value>& values) {
    Arrays taken;
    taken.reserve(values.size());
    for (const ir::Value value : values) {
      taken.push_back(--uses[value] == 0 ? std::move(arrays[value]) : arrays[value]);
    }
    return taken;
  };
  for (size_t i = 0; i < inputs.size(); ++i) arrays[graph.inputs[i]] = inputs[i];
  for (const ir::Node& node : graph.nodes) {
    Arrays results = run_node(graph, node, sizes, take(node.inputs), probe);
    for (size_t i = 0; i < results.size(); ++i) {
      if (uses[node.outputs[i]] > 0) arrays[node.outputs[i]] = std::move(results[i]);
    }
    poll_interrupt();
  }
  return take(graph.outputs);
}

}  // namespace plait::runtime
