#include "trace/bind.h"

#include <algorithm>

#include "runtime/evaluate.h"
#include "trace/tensor_data.h"
#include "trace/trace.h"

namespace plait {
namespace {

using ir::Primitive;

bool is_constant(const Shape& shape) {
  return std::all_of(shape.begin(), shape.end(),
                     [](const Dim& size) { return size.is_constant(); });
}

/// Inside a trace, small results of concrete inputs stay concrete: Python can then branch on them,
/// and they cost nothing when the function runs.
bool folds(Primitive primitive, std::span<const Tensor> inputs, const ir::Attributes& attributes,
           const std::vector<ir::Type>& types, const Trace& trace) {
  constexpr int64_t kMostElements = int64_t{1} << 16;
  // A branch that is never taken must not fail, and a tape outside it must see what it computes.
  if (trace.is_branch() || !attributes.graphs.empty() || !is_constant(attributes.starts) ||
      !is_constant(types[0].shape) ||
      !std::all_of(inputs.begin(), inputs.end(), [](const Tensor& x) { return x.is_concrete(); })) {
    return false;
  }
  return ir::is_view(primitive) || proven(product(types[0].shape) <= kMostElements);
}

/// Arithmetic among weak tensors stays weak, as it would have stayed NumPy's or Python's.
bool gives_weak(Primitive primitive, std::span<const Tensor> inputs, DType dtype) {
  if (primitive == Primitive::Size) return true;
  if (primitive == Primitive::Convert || primitive == Primitive::Cond ||
      primitive == Primitive::Iota || !is_float(dtype)) {
    return false;
  }
  bool any = false;
  for (const Tensor& x : inputs) {
    if (x.dtype() != dtype) continue;
    if (!is_weak(x)) return false;
    any = true;
  }
  return any && dtype == DType::Float64;
}

Tensor run_now(Primitive primitive, std::span<const Tensor> inputs,
               const ir::Attributes& attributes, ir::Type type) {
  std::vector<const Array*> arrays;
  arrays.reserve(inputs.size());
  for (const Tensor& x : inputs) {
    if (!x.is_concrete()) fail_on_escaped(x);
    arrays.push_back(&x.array());
  }
  auto data = std::make_shared<detail::TensorData>();
  data->array = runtime::evaluate(primitive, attributes, {}, arrays, type);
  data->weak = gives_weak(primitive, inputs, type.dtype);
  data->type = std::move(type);
  return Tensor(std::move(data));
}

Tensors add_to(Trace& trace, Primitive primitive, std::span<const Tensor> inputs,
               const ir::Attributes& attributes, std::vector<ir::Type> types) {
  std::vector<ir::Value> operands;
  operands.reserve(inputs.size());
  for (const Tensor& x : inputs) operands.push_back(trace.value_of(x));
  ir::Graph& graph = trace.graph();
  Tensors outputs;
  for (const ir::Value value :
       graph.add_node(primitive, std::move(operands), attributes, std::move(types)).outputs) {
    outputs.push_back(
        trace.tensor_of(value, gives_weak(primitive, inputs, graph.type(value).dtype)));
  }
  return outputs;
}

}  // namespace

Tensors bind_all(Primitive primitive, std::span<const Tensor> inputs,
                 const ir::Attributes& attributes) {
  std::vector<const ir::Type*> input_types;
  input_types.reserve(inputs.size());
  for (const Tensor& x : inputs) input_types.push_back(&type_of(x));
  std::vector<ir::Type> types = rules_of(primitive).infer(ir::InputTypes(input_types), attributes);

  const Context& now = context();
  Tensors outputs;
  if (now.trace == nullptr || folds(primitive, inputs, attributes, types, *now.trace)) {
    outputs.push_back(run_now(primitive, inputs, attributes, std::move(types[0])));
  } else {
    outputs = add_to(*now.trace, primitive, inputs, attributes, std::move(types));
  }
  for (const auto& tape : now.tapes) {
    if (tape->open) tape->record(primitive, attributes, inputs, outputs);
  }
  return outputs;
}

Tensors replay(const ir::Graph& graph, std::span<const Tensor> inputs) {
  Tensors tensors(graph.values.size());
  const auto pick = [&](const std::vector<ir::Value>& values) {
    Tensors picked;
    for (const ir::Value value : values) picked.push_back(tensors[value]);
    return picked;
  };
  for (size_t i = 0; i < inputs.size(); ++i) tensors[graph.inputs[i]] = inputs[i];
  for (const ir::Node& node : graph.nodes) {
    const Tensors outputs = bind_all(node.primitive, pick(node.inputs), node.attributes);
    for (size_t i = 0; i < outputs.size(); ++i) tensors[node.outputs[i]] = outputs[i];
  }
  return pick(graph.outputs);
}

}  // namespace plait
