#include "trace/traced_function.h"

#include <algorithm>

#include "compile/compile.h"
#include "compile/passes.h"
#include "compile/rewriter.h"
#include "core/counters.h"
#include "core/fail.h"
#include "core/memory_watch.h"
#include "core/variable_state.h"
#include "ir/walk.h"
#include "runtime/backend.h"
#include "runtime/evaluate.h"
#include "runtime/executable.h"
#include "runtime/interpret.h"
#include "trace/held_arrays.h"
#include "trace/journal.h"
#include "trace/tensor_data.h"
#include "trace/trace.h"
#include "trace/unused_checks.h"

namespace plait {

TracedFunction::TracedFunction(const Body& body, const Tensors& arguments,
                               const std::vector<Ints>& symbolic_axes,
                               const FunctionOptions& options, UpdateMutex update_mutex)
    : update_mutex_(std::move(update_mutex)) {
  report_ = {options.name, runtime::now()};
  SizeScope scope;
  declare_parameters(scope, arguments, symbolic_axes, options.share_leading_axis);
  if (!scoped_device()) placement_ = TracePlacement(committed_device(options.name, arguments));
  const compile::Amount folded = trace(body);
  const Device device = report_.device = placement_.device();
  forget_updates_of_local_variables();
  serial_ = ++counters().traces;

  scope.seal();
  guards_ = scope.guards();
  graph_ = map_sizes(std::move(graph_), [&](const Dim& size) { return scope.resolve(size); });
  check_sizes_bound(graph_);
  for (ir::Type& type : result_types_) {
    for (Dim& size : type.shape) size = scope.resolve(size);
  }
  usual_sizes_ = scope.seen();
  if (device == Device::Cpu) {
    for (const ir::Value input : graph_.inputs) graph_.values[input].on_host = false;
  }
  ir::Graph inlined = compile::inline_composites(graph_, nullptr);
  report_.review = compile::review(inlined, scope.seen(),
                                   options.jit_compile && options.compile.restrict_updates);
  report_.review.folded = folded;
  report_.trace_seconds = runtime::now() - report_.started;
  if (options.jit_compile) {
    executable_ = std::make_shared<const runtime::Executable>(
        compile::compile(std::move(graph_), device, options.compile), device);
    graph_ = executable_->graph();
    share_derived_states();
    ++counters().compiles;
    report_.compile_seconds = runtime::now() - report_.started - report_.trace_seconds;
  } else {
    graph_ = compile::without_dead_nodes(std::move(inlined));
  }
  if (device != Device::Cpu) {
    compile::review_placement(
        executable_ ? graph_ : compile::place(graph_, runtime::backend_of(device)), report_.review);
  }
  reaches_host_ = ir::reaches_host(graph_);
}

void TracedFunction::declare_parameters(SizeScope& scope, const Tensors& arguments,
                                        const std::vector<Ints>& symbolic_axes,
                                        bool share_leading_axis) {
  std::optional<Dim> batch;
  for (size_t i = 0; i < arguments.size(); ++i) {
    ir::Type type = type_of(arguments[i]);
    for (const int64_t axis : symbolic_axes[i]) {
      const int64_t seen = arguments[i].array().sizes()[axis];
      if (axis == 0 && !batch) {
        type.shape[0] = *(batch = scope.add_symbol("batch", seen));
      } else if (axis == 0 && share_leading_axis && scope.seen()(*batch) == seen) {
        type.shape[0] = *batch;
      } else {
        type.shape[axis] = scope.add_symbol(fmt::format("arg{}_dim{}", i, axis), seen);
      }
    }
    parameters_.push_back({std::move(type), is_weak(arguments[i])});
  }
}

compile::Amount TracedFunction::trace(const Body& body) {
  Trace trace;
  trace.placement = placement_;
  const ContextScope scope(&trace);
  ir::Graph& graph = trace.graph();
  Tensors traced;
  for (const auto& [type, weak] : parameters_) {
    traced.push_back(trace.tensor_of(graph.add_input(type), weak));
  }
  graph.arguments = static_cast<int>(parameters_.size());
  Result result = body(traced);
  keep_unused_checks(trace, result.tensors);
  note_ = std::move(result.note);
  for (const Tensor& tensor : result.tensors) {
    result_types_.push_back(type_of(tensor));
    const bool is_held = std::ranges::any_of(tensor.shape(), is_run_time_size);
    held_results_.push_back(is_held ? std::make_shared<char>() : nullptr);
    graph.outputs.push_back(trace.value_of(is_held ? hold(tensor, held_results_.back()) : tensor));
    weak_results_.push_back(is_weak(tensor) && !is_literal(tensor));
  }
  supplied_sizes_ = std::move(result.supplied_sizes);
  effect_token_ = trace.effect_token().state().get();
  const auto first_variable = static_cast<int>(parameters_.size() + trace.supplied().size());
  for (const Variable& variable : trace.assigned()) {
    graph.updates.push_back({static_cast<int>(graph.outputs.size()),
                             first_variable + trace.load(variable),
                             variable.state()->is_optimizer_state()});
    graph.outputs.push_back(trace.value_of(trace.current_value(variable)));
  }
  graph.inputs.resize(parameters_.size());
  graph.inputs.insert(graph.inputs.end(), trace.supplied().begin(), trace.supplied().end());
  for (const auto& [variable, input] : trace.loaded()) {
    variables_.push_back(variable);
    states_.push_back(variable.state().get());
    graph.inputs.push_back(input);
  }
  graph.variables = static_cast<int>(variables_.size());
  graph_ = with_sizes_bound(std::move(graph), trace.open_sizes);
  placement_ = trace.placement;
  placement_.settle();
  return trace.folded;
}

/// A variable that the body made and did not keep is new on each eager call, so here it must start
/// each call with its first value.
void TracedFunction::forget_updates_of_local_variables() {
  const std::vector<ir::Value> outputs = graph_.outputs;
  graph_.outputs.resize(weak_results_.size());
  for (const auto& [output, input, is_optimizer_state] : std::exchange(graph_.updates, {})) {
    const auto& state = variables_[input - (graph_.inputs.size() - variables_.size())].state();
    if (state.use_count() == 1 && state.get() != effect_token_) continue;
    graph_.updates.push_back({static_cast<int>(graph_.outputs.size()), input, is_optimizer_state});
    graph_.outputs.push_back(outputs[output]);
  }
}

/// Other traces that derive the same from the same variables, as `predict` and `evaluate` do, keep
/// one copy between them.
void TracedFunction::share_derived_states() {
  const size_t first_variable = graph_.inputs.size() - variables_.size();
  for (const runtime::Executable::Derivation& derivation : executable_->derivations()) {
    DerivedState::Sources sources;
    for (const int input : derivation.inputs) {
      sources.push_back(variables_[input - first_variable].state());
    }
    const auto& recipe = derivation.node->attributes.graphs[0];
    derived_.push_back(DerivedState::share(std::move(sources), recipe, [&](const void* other) {
      return same_graph(*recipe, *static_cast<const ir::Graph*>(other));
    }));
  }
}

bool TracedFunction::bind_shapes(const Tensors& arguments, Bindings& sizes) const {
  if (arguments.size() != parameters_.size()) return false;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Ints& given = arguments[i].array().sizes();
    const Shape& shape = parameters_[i].type.shape;
    if (given.size() != std::ssize(shape)) return false;
    for (int axis = 0; axis < given.size(); ++axis) {
      if (const auto symbol = as_symbol(shape[axis]); symbol && !sizes.find(*symbol)) {
        sizes.set(*symbol, given[axis]);
      } else if (sizes(shape[axis]) != given[axis]) {
        return false;
      }
    }
  }
  return true;
}

bool TracedFunction::bind_supplied(const Supplier& supply, Bindings& sizes,
                                   std::vector<Array>& arguments) const {
  if (!supply) return true;
  std::optional<Supply> supplied = supply(note_, sizes);
  if (!supplied) return false;
  for (size_t i = 0; i < supplied_sizes_.size(); ++i) {
    sizes.set(*as_symbol(supplied_sizes_[i]), supplied->sizes.at(i));
  }
  for (Array& input : supplied->inputs) {
    const ir::Type& wanted = graph_.type(graph_.inputs.at(arguments.size()));
    if (input.dtype() != wanted.dtype || input.sizes() != sizes(wanted.shape)) return false;
    arguments.push_back(std::move(input));
  }
  return true;
}

const Guard* TracedFunction::broken_guard(const Bindings& sizes) const {
  const auto found = std::find_if(guards_.begin(), guards_.end(),
                                  [&](const Guard& guard) { return !sizes(guard.condition); });
  return found == guards_.end() ? nullptr : &*found;
}

std::string TracedFunction::mismatch(const Tensors& arguments, const Supplier& supply) const {
  Bindings sizes;
  const bool shapes_fit = bind_shapes(arguments, sizes);
  for (size_t i = 0; i < std::min(arguments.size(), parameters_.size()); ++i) {
    const ir::Type& was = parameters_[i].type;
    const ir::Type& is = type_of(arguments[i]);
    const auto fits = [&](const Dim& old, const Dim& given) {
      const auto symbol = as_symbol(old);
      return symbol ? sizes.find(*symbol).value_or(*given.constant()) == given.constant()
                    : identical(old, given);
    };
    if (was.dtype != is.dtype ||
        (!shapes_fit &&
         !std::equal(was.shape.begin(), was.shape.end(), is.shape.begin(), is.shape.end(), fits))) {
      return fmt::format("tensor {} among its arguments changed from {} to {}", i, to_string(was),
                         to_string(is));
    }
    if (parameters_[i].weak != is_weak(arguments[i])) {
      return fmt::format(
          "tensor {} among its arguments changed between a NumPy float64 array and a tensor", i);
    }
  }
  if (!placement_.accepts(scoped_device() ? std::nullopt
                                          : committed_device(report_.name, arguments))) {
    return fmt::format("it ran on {}, and this call is for another device", report_.device);
  }
  std::vector<Array> inputs(arguments.size());
  const Guard* guard =
      shapes_fit && bind_supplied(supply, sizes, inputs) ? broken_guard(sizes) : nullptr;
  if (guard == nullptr) return "";
  return fmt::format("{} relied on {}, which does not hold now",
                     guard->location.empty() ? "it" : guard->location, guard->condition);
}

Tensors TracedFunction::run(const Bindings& sizes, std::vector<Array> arguments) const {
  const size_t first_variable = graph_.inputs.size() - variables_.size();
  if (arguments.size() != first_variable) fail<InternalError>("a call lacks some of its inputs.");
  const runtime::DefaultPhase phase(runtime::Phase::Step);
  std::unique_lock<std::recursive_mutex> lock;
  if (!graph_.updates.empty()) lock = std::unique_lock(update_mutex_->get());
  if (Journal::is_open()) {
    for (const Variable& variable : variables_) Journal::note(variable.state(), false);
    for (const ir::Graph::Update& update : graph_.updates) {
      Journal::note(variables_[update.input - first_variable].state(), true);
    }
  }
  std::vector<Array> inputs = std::move(arguments);
  std::vector<bool> exclusive(inputs.size());
  inputs.reserve(graph_.inputs.size());
  std::vector<DerivedArrays> derived(derived_.size());
  Transaction transaction(states_, inputs, exclusive, derived_, derived);
  std::vector<bool> writable(inputs.size());
  for (const ir::Graph::Update& update : graph_.updates) {
    writable[update.input] = exclusive[update.input];
  }
  // The copy back to another device can fail, so nothing may have been overwritten by then.
  const auto is_elsewhere = [&](const ir::Graph::Update& update) {
    const Device device =
        graph_.on_host(graph_.inputs[update.input]) ? Device::Cpu : report_.device;
    return inputs[update.input].device() != device;
  };
  if (scoped_device() && std::ranges::any_of(graph_.updates, is_elsewhere))
    writable.assign(writable.size(), false);
  const HeldArrays held;
  std::vector<Array> outputs = execute(sizes, inputs, writable, transaction, derived);
  for (size_t i = 0; i < held_results_.size(); ++i) {
    if (!held_results_[i]) continue;
    const Array& result = HeldArrays::at(held_results_[i].get()).at(0);
    outputs[i] = runtime::fetch(result, device_for(result.dtype(), report_.device));
  }
  std::vector<Transaction::Assignment> assignments;
  assignments.reserve(graph_.updates.size());
  for (const ir::Graph::Update& update : graph_.updates) {
    VariableState& variable = *states_[update.input - first_variable];
    Array& value = outputs[update.output];
    if (value.device() != variable.device()) value = runtime::fetch(value, variable.device());
    assignments.push_back({&variable, std::move(value)});
  }
  if (!assignments.empty()) transaction.commit(assignments);
  Tensors results;
  results.reserve(weak_results_.size());
  for (size_t i = 0; i < weak_results_.size(); ++i) {
    const Tensor result(std::move(outputs[i]));
    if (!weak_results_[i]) commit(result);
    if (!variables_.empty()) mark_as_stateful(result);
    results.push_back(weak_results_[i] ? detached(result, true) : result);
  }
  return results;
}

std::vector<Array> TracedFunction::run_op_by_op(const Bindings& sizes,
                                                std::span<const Array> inputs,
                                                runtime::Probe probe) const {
  const runtime::Evaluator evaluator(report_.device);
  std::vector<Array> outputs = runtime::interpret(graph_, evaluator, sizes, inputs, probe);
  for (Array& output : outputs) {
    output =
        output.is_borrowed() ? evaluator.copy_as(output, output.dtype()) : evaluator.fetch(output);
  }
  for (const ir::Graph::Update& update : graph_.updates) {
    outputs[update.output] = runtime::contiguous(outputs[update.output], report_.device);
  }
  return outputs;
}

std::vector<Array> TracedFunction::execute(const Bindings& sizes, std::span<Array> inputs,
                                           std::vector<bool>& writable, Transaction& transaction,
                                           std::span<DerivedArrays> derived) const {
  const auto run_with = [&](runtime::Probe probe) {
    if (!executable_) return run_op_by_op(sizes, inputs, probe);
    if (executable_->derive(sizes, inputs, derived, probe)) transaction.keep(derived_, derived);
    const auto claim = [&] { transaction.claim(writable); };
    return executable_->run(sizes, inputs, writable, probe, derived, claim);
  };
  const auto recorder = runtime::Recorder::current();
  if (!recorder) return run_with({});
  if (MemoryWatch* watch = MemoryWatch::current()) {
    for (const Array& input : inputs) watch->note_input(input);
  }
  const int site = recorder->site_of(serial_, report_.name, [&] { return std::any(report_); });
  runtime::Backend& backend = runtime::backend_of(report_.device);
  const runtime::Mark start = backend.mark();
  std::vector<Array> outputs = run_with({recorder.get(), site, true});
  const std::vector<double> times = backend.seconds_at(std::array{start, backend.mark()});
  recorder->add_run({site, times[0], times[1] - times[0], memory_of(report_.device).live_bytes});
  return outputs;
}

Memory TracedFunction::memory(const Bindings& sizes, std::span<const Array> arguments) const {
  const Device device = report_.device;
  Memory memory{.inputs = report_.review.constant_bytes, .device = device};
  int64_t copies = 0;
  for (const Array& argument : arguments) {
    const auto bytes = static_cast<int64_t>(ir::distinct_bytes(argument.layout()));
    if (argument.device() != device) memory.host = checked_add(memory.host, bytes);
    memory.inputs = checked_add(memory.inputs, bytes);
    if (!argument.layout().is_contiguous()) copies += argument.layout().bytes();
  }
  for (const Variable& variable : variables_) memory.add(*variable.state());
  for (size_t i = 0; i < weak_results_.size(); ++i) {
    memory.outputs = checked_add(memory.outputs, sizes(graph_.type(graph_.outputs[i]).bytes()));
  }
  if (!executable_) {
    std::vector<Array> inputs(arguments.begin(), arguments.end());
    for (const Variable& variable : variables_) inputs.push_back(variable.state()->load());
    // The copies of the arguments are counted as inputs.
    for (Array& input : inputs) {
      input = Array::borrow_on(device_for(input.dtype(), device), input.data(), input.layout(),
                               nullptr);
    }
    runtime::Rehearsal rehearsal;
    runtime::interpret(graph_, runtime::Evaluator(device, &rehearsal), sizes, inputs);
    const int64_t peak = rehearsal.peak_bytes[index_of(device)];
    memory.temporaries = std::max<int64_t>(peak - memory.outputs, 0);
    return memory;
  }
  for (const ir::Graph::Update& update : graph_.updates) {
    const auto& state = variables_[update.input - arguments.size()].state();
    if (!state->load_for_update().second) copies += state->layout().bytes();
  }
  memory.temporaries = checked_add(executable_->temporary_bytes(sizes), copies);
  return memory;
}

std::vector<TensorSpec> infer_specs(const Function::Body& body,
                                    const std::vector<TensorSpec>& specs) {
  // Free sizes share one value, so that an op which needs two of them equal finds them so. It is a
  // prime that few fixed sizes equal.
  constexpr int64_t kStandIn = 83;
  SizeScope sizes;
  Trace trace;
  const ContextScope scope(&trace);
  Tensors arguments;
  for (const TensorSpec& spec : specs) {
    Shape shape;
    for (const auto& size : spec.shape) {
      shape.push_back(size ? Dim(*size) : sizes.add_symbol("None", kStandIn));
    }
    arguments.push_back(trace.tensor_of(trace.graph().add_input({spec.dtype, std::move(shape)})));
  }
  std::vector<TensorSpec> results;
  for (const Tensor& tensor : body(arguments)) {
    TensorSpec& spec = results.emplace_back(TensorSpec{{}, tensor.dtype()});
    for (const Dim& size : tensor.shape()) spec.shape.push_back(size.constant());
  }
  return results;
}

}  // namespace plait
