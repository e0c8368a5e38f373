#include "trace/bind.h"

#include <algorithm>

#include "core/fail.h"
#include "core/host.h"
#include "core/memory_watch.h"
#include "core/small_list.h"
#include "ir/callee.h"
#include "runtime/evaluate.h"
#include "runtime/record/op_log.h"
#include "runtime/record/probes.h"
#include "trace/numerics.h"
#include "trace/origin.h"
#include "trace/tensor_data.h"
#include "trace/trace.h"

namespace plait {
namespace {

using ir::Primitive;

/// Inside a trace, small results of concrete inputs stay concrete: Python can then branch on them,
/// and they cost nothing when the function runs.
bool folds(Primitive primitive, std::span<const Tensor> inputs, const ir::Attributes& attributes,
           const std::vector<ir::Type>& types, const Trace& trace) {
  constexpr int64_t kMostElements = int64_t{1} << 16;
  const auto is_free = [&](const Tensor& x) {
    return x.is_concrete() && !trace.is_followed_outside(x);
  };
  if (!attributes.graphs.empty() || attributes.effect || types.size() > 1 ||
      !ir::is_constant(attributes.starts) || !ir::is_constant(types[0].shape) ||
      !std::all_of(inputs.begin(), inputs.end(), is_free)) {
    return false;
  }
  return ir::is_view(primitive) || proven(product(types[0].shape) <= kMostElements);
}

/// Arithmetic among weak tensors stays weak, as it would have stayed NumPy's or Python's.
bool gives_weak(Primitive primitive, const ir::Attributes& with, std::span<const Tensor> inputs,
                DType dtype) {
  if (primitive == Primitive::Size) return true;
  if (primitive == Primitive::Transfer) return is_weak(inputs[0]);
  if (primitive == Primitive::Convert || primitive == Primitive::Iota || with.callee ||
      !with.graphs.empty() || !is_float(dtype)) {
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

/// Where an op runs at once, and whether its result then holds to that device.
struct Site {
  Device device = Device::Cpu;
  bool is_committed = false;
};

Site choose_site(Primitive primitive, const ir::Attributes& with, std::span<const Tensor> inputs,
                 bool is_folded) {
  if (primitive == Primitive::Transfer) return {*with.device, true};
  const auto is_on_gpu = [](const Tensor& x) { return x.data().array.device() != Device::Cpu; };
  const auto on_gpu = std::ranges::find_if(inputs, is_on_gpu);
  // What a trace folds is a constant, which the compiler will put where it is needed.
  if (const auto scope = scoped_device()) {
    return is_folded && on_gpu == inputs.end() ? Site{} : Site{*scope, true};
  }
  const std::string_view op = primitive == Primitive::Elementwise ? info(with.opcode).name
                              : with.callee ? std::string_view(with.callee->name)
                                            : name_of(primitive);
  if (const auto device = committed_device(op, inputs)) return {*device, true};
  if (on_gpu != inputs.end()) return {on_gpu->device()};
  return {is_folded ? Device::Cpu : default_device()};
}

/// A tape must see the copies that a `DeviceScope` causes, since it may be read outside the scope.
std::optional<Tensors> moved_into_scope(std::span<const Tensor> inputs) {
  const auto is_elsewhere = [](const Tensor& x) {
    return x.data().is_committed && x.device() != *scoped_device();
  };
  if (std::ranges::none_of(inputs, is_elsewhere)) return std::nullopt;
  Tensors moved;
  for (const Tensor& x : inputs)
    moved.push_back(is_elsewhere(x) ? to_device(x, *scoped_device()) : x);
  return moved;
}

/// Honours a `DeviceScope` that was opened inside the traced function.
void place_in_trace(TracePlacement& placement, ir::Attributes& attributes) {
  const auto scope = scoped_device();
  if (!scope || placement.is_scoped_to(*scope)) return;
  if (*scope == Device::Cpu) {
    attributes.device = Device::Cpu;
  } else {
    placement.require(*scope, "a block under plait.device");
  }
}

Array evaluate_recorded(const runtime::Evaluator& evaluator, Primitive primitive,
                        const ir::Attributes& attributes, std::span<const Array* const> inputs,
                        const ir::Type& type) {
  // What is folded counts as tracing.
  const auto recorder = context().trace == nullptr ? runtime::Recorder::current() : nullptr;
  if (MemoryWatch* watch = MemoryWatch::current(); watch != nullptr && !ir::is_view(primitive)) {
    for (const Array* input : inputs) watch->note_input(*input);
  }
  runtime::OpTimer timer({recorder.get()}, evaluator.device(), primitive, inputs, type, {});
  Array result = evaluator.evaluate(primitive, attributes, {}, inputs, type);
  if (timer.stop()) {
    // Finding the user's line takes microseconds.
    constexpr double kWorthLocating = 200e-6;
    ir::Node node{primitive, {}, {}, attributes};
    node.attributes.origin = current_origin(timer.seconds() > kWorthLocating);
    timer.report(node, nullptr, inputs, result);
  }
  return result;
}

void count_folded(Trace& trace, Primitive primitive, const ir::Attributes& attributes,
                  std::span<const Tensor> inputs, const Tensor& result) {
  std::vector<Layout> layouts;
  for (const Tensor& x : inputs) layouts.push_back(x.array().layout());
  ++trace.folded.operations;
  trace.folded.flops +=
      work_of(primitive, attributes, layouts, {&result.array().layout(), 1}).flops;
}

bool any_is_stateful(std::span<const Tensor> inputs) {
  return std::ranges::any_of(inputs, [](const Tensor& x) { return x.data().is_stateful; });
}

Tensor run_now(Primitive primitive, std::span<const Tensor> inputs,
               const ir::Attributes& attributes, ir::Type type, Site site) {
  SmallList<const Array*> arrays(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    arrays[i] = &inputs[i].data().array;
    if (!arrays[i]->has_value()) fail_on_escaped(inputs[i]);
  }
  const runtime::Evaluator evaluator(site.device);
  auto data = std::make_shared<detail::TensorData>();
  data->array = runtime::Recorder::is_on()
                    ? evaluate_recorded(evaluator, primitive, attributes, arrays.span(), type)
                    : evaluator.evaluate(primitive, attributes, {}, arrays.span(), type);
  data->weak = gives_weak(primitive, attributes, inputs, type.dtype);
  data->is_committed = site.is_committed && type.dtype != DType::String;
  data->is_stateful = any_is_stateful(inputs);
  data->type = std::move(type);
  return Tensor(std::move(data));
}

Tensors call_now(const ir::Callee& callee, std::span<const Tensor> inputs,
                 std::span<const ir::Type> types, Site site) {
  std::vector<const Array*> arrays;
  for (const Tensor& x : inputs) {
    if (!x.is_concrete()) fail_on_escaped(x);
    arrays.push_back(&x.array());
  }
  const std::vector<Array> results =
      runtime::Evaluator(site.device).call(callee, {}, arrays, types);
  Tensors outputs(results.begin(), results.end());
  if (site.is_committed) std::ranges::for_each(outputs, commit);
  if (any_is_stateful(inputs)) std::ranges::for_each(outputs, mark_as_stateful);
  return outputs;
}

ir::Attributes without_effects(ir::Attributes attributes) {
  if (attributes.callee && attributes.callee->replayed) {
    attributes.callee = attributes.callee->replayed();
  } else if (attributes.callee && attributes.callee->has_effects) {
    fail<NotImplementedError>(
        "a loop or a branch that reads a dataset cannot be differentiated from outside. Open the "
        "tape inside it.");
  }
  if (attributes.effect)
    attributes.effect = std::make_shared<const ir::Effect>([](std::span<const Array>) {});
  for (auto& held : attributes.graphs) {
    ir::Graph graph = *held;
    for (ir::Node& node : graph.nodes)
      node.attributes = without_effects(std::move(node.attributes));
    held = std::make_shared<const ir::Graph>(std::move(graph));
  }
  return attributes;
}

Tensors pick_values(const Tensors& tensors, const std::vector<ir::Value>& values) {
  Tensors picked;
  for (const ir::Value value : values) picked.push_back(tensors[value]);
  return picked;
}

Tensors add_to(Trace& trace, Primitive primitive, std::span<const Tensor> inputs,
               ir::Attributes attributes, std::vector<ir::Type> types) {
  std::vector<ir::Value> operands;
  operands.reserve(inputs.size());
  for (const Tensor& x : inputs) operands.push_back(trace.value_of(x));
  ir::Graph& graph = trace.graph();
  Tensors outputs;
  const ir::Node& node =
      graph.add_node(primitive, std::move(operands), std::move(attributes), std::move(types));
  for (const ir::Value value : node.outputs) {
    outputs.push_back(trace.tensor_of(
        value, gives_weak(primitive, node.attributes, inputs, graph.type(value).dtype)));
  }
  return outputs;
}

}  // namespace

Tensors bind_all(Primitive primitive, std::span<const Tensor> inputs,
                 const ir::Attributes& attributes) {
  SmallList<const ir::Type*> input_types(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) input_types[i] = &type_of(inputs[i]);
  std::vector<ir::Type> types =
      rules_of(primitive).infer(ir::InputTypes(input_types.span()), attributes);

  const Context& now = context();
  if (!now.tapes.empty() && now.trace == nullptr && scoped_device() &&
      primitive != Primitive::Transfer) {
    if (const auto moved = moved_into_scope(inputs)) return bind_all(primitive, *moved, attributes);
  }
  Tensors outputs;
  std::shared_ptr<const ir::Origin> origin = attributes.origin;
  if (now.trace == nullptr && types.size() > 1) {
    outputs = call_now(*attributes.callee, inputs, types,
                       choose_site(primitive, attributes, inputs, false));
  } else if (now.trace == nullptr || folds(primitive, inputs, attributes, types, *now.trace)) {
    const Site site = choose_site(primitive, attributes, inputs, now.trace != nullptr);
    outputs.push_back(run_now(primitive, inputs, attributes, std::move(types[0]), site));
    if (is_checking_numerics()) check_result(primitive, attributes, inputs, outputs[0]);
    if (runtime::OpLog* log = runtime::OpLog::current()) {
      ir::Node node{primitive, {}, {}, attributes};
      node.attributes.origin = origin = current_origin();
      log->add(node, outputs[0].array());
    }
    if (now.trace != nullptr) {
      count_folded(now.trace->root(), primitive, attributes, inputs, outputs[0]);
    } else if (runtime::Recorder::is_on() && !now.tapes.empty()) {
      origin = current_origin(false);
    }
  } else {
    ir::Attributes located = attributes;
    if (!origin) origin = located.origin = current_origin();
    place_in_trace(now.trace->root().placement, located);
    outputs = add_to(*now.trace, primitive, inputs, std::move(located), std::move(types));
  }
  for (const auto& tape : now.tapes) {
    if (tape->open) tape->record(primitive, attributes, origin, inputs, outputs);
  }
  return outputs;
}

void replay(const ir::Node& node, Tensors& tensors) {
  const Tensors outputs =
      bind_all(node.primitive, pick_values(tensors, node.inputs), without_effects(node.attributes));
  for (size_t i = 0; i < outputs.size(); ++i) tensors[node.outputs[i]] = outputs[i];
}

Tensors replay(const ir::Graph& graph, std::span<const Tensor> inputs) {
  Tensors tensors(graph.values.size());
  for (size_t i = 0; i < inputs.size(); ++i) tensors[graph.inputs[i]] = inputs[i];
  for (const ir::Node& node : graph.nodes) replay(node, tensors);
  return pick_values(tensors, graph.outputs);
}

}  // namespace plait
