#include "trace/subtrace.h"

#include <algorithm>
#include <atomic>
#include <unordered_set>

#include "ir/rules/rules.h"
#include "ir/walk.h"
#include "trace/bind.h"
#include "trace/conversion.h"
#include "trace/tensor_data.h"
#include "trace/unused_checks.h"

namespace plait {
namespace {

using ir::Primitive;

void append(Tensors& to, const Tensors& more) { to.insert(to.end(), more.begin(), more.end()); }

/// Adds what `trace` uses from outside, and `operands` lacks.
void append_captured(Tensors& operands, const Trace& trace) {
  std::unordered_set<const void*> present;
  for (const Tensor& x : operands) present.insert(&x.data());
  for (const Tensor& x : trace.captured()) {
    if (present.insert(&x.data()).second) operands.push_back(x);
  }
}

/// A number takes the dtype of the tensor that it stands in for.
void settle_weak(Subtrace& trace, Tensors& values, const Tensors& others) {
  const ContextScope scope(&trace);
  for (size_t i = 0; i < values.size(); ++i) {
    const DType dtype = others[i].dtype();
    if (is_weak(values[i]) && converts_implicitly(values[i].dtype(), dtype))
      values[i] = convert(values[i], dtype);
  }
}

/// Moves the outputs from `first` on, one for each variable, into the variables.
void assign_from(Tensors& outputs, size_t first, const std::vector<Variable>& variables) {
  for (size_t i = 0; i < variables.size(); ++i) variables[i].assign(outputs[first + i]);
  const auto start = outputs.begin() + static_cast<int64_t>(first);
  outputs.erase(start, start + std::ssize(variables));
}

bool reads_strings(const ir::Graph& graph) {
  return ir::any_node(graph, [](const ir::Graph& owner, const ir::Node& node) {
    const auto is_string = [&](ir::Value x) { return owner.type(x).dtype == DType::String; };
    return ir::is_effectful_call(node) && std::ranges::any_of(node.outputs, is_string);
  });
}

/// The variables that the body assigns join the loop's state.
Tensors bind_loop(Primitive primitive, ir::Attributes attributes, Tensors state,
                  const Tensors& sequences, Subtrace& body, Tensors next,
                  const Tensors& extra_inputs, const Tensors& extra_results) {
  const size_t own = state.size();
  if (next.size() != own) fail("a loop's body takes {} tensors and gives {}.", own, next.size());
  settle_weak(body, next, state);
  Tensors results = next;
  append(results, extra_results);
  keep_unused_checks(body, results);
  const std::vector<Variable> assigned = body.assigned();
  const auto rows = body.parameters().begin() + static_cast<int64_t>(own);
  Tensors inputs(body.parameters().begin(), rows);
  for (const Variable& variable : assigned) {
    state.push_back(inputs.emplace_back(body.entry_read(variable)));
    next.push_back(body.current_value(variable));
  }
  attributes.loop.state = static_cast<int>(state.size());
  attributes.loop.sequences = static_cast<int>(sequences.size());
  inputs.insert(inputs.end(), rows, body.parameters().end());
  append(next, extra_results);
  for (const Tensor& result : next) body.value_of(result);
  const auto is_string = [](const Tensor& x) { return x.dtype() == DType::String; };
  if (std::any_of(next.begin(), next.end(), is_string) && reads_strings(body.graph())) {
    fail<NotImplementedError>(
        "a traced loop that reads strings from a dataset or a callback cannot keep a string "
        "beyond its iteration. Loop in Python, and trace the body.");
  }
  append_captured(inputs, body);

  Tensors operands = std::move(state);
  append(operands, sequences);
  operands.insert(operands.end(), inputs.begin() + std::ssize(operands), inputs.end());
  append(operands, extra_inputs);
  attributes.graphs = {body.finish(inputs, next)};
  Tensors outputs = bind_all(primitive, operands, attributes);
  assign_from(outputs, own, assigned);
  return outputs;
}

}  // namespace

Subtrace::Subtrace() : Trace(context()) {
  if (context().trace == nullptr)
    fail<TypeError>(
        "a traced value cannot be used outside its function. Return it instead of storing it.");
}

Tensor Subtrace::add_parameter(const ir::Type& type, bool weak) {
  return parameters_.emplace_back(tensor_of(graph().add_input(type), weak));
}

std::shared_ptr<const ir::Graph> Subtrace::finish(const Tensors& inputs, const Tensors& results) {
  for (const Tensor& result : results) graph().outputs.push_back(value_of(result));
  std::vector<ir::Value> values;
  std::unordered_set<ir::Value> seen;
  for (const Tensor& input : inputs) {
    // A tensor that is given twice is read through the first.
    const ir::Value value = value_of(input);
    values.push_back(seen.insert(value).second ? value : graph().add_input(graph().type(value)));
  }
  graph().inputs = std::move(values);
  return std::make_shared<const ir::Graph>(with_sizes_bound(std::move(graph()), open_sizes));
}

Tensor as_predicate(std::string_view op, const Tensor& value) {
  if (!decide(product(value.shape()) == 1)) {
    fail("{}: the condition must have one element, not the shape {}.", op, value.shape());
  }
  const Tensor flag = convert(value, DType::Bool);
  return flag.rank() == 0 ? flag : bind(Primitive::Reshape, {flag});
}

Tensors bind_cond(const Tensor& predicate, Subtrace& if_true, Tensors true_results,
                  Subtrace& if_false, Tensors false_results) {
  const size_t own = true_results.size();
  if (false_results.size() != own)
    fail("cond: one branch gives {} tensors and the other {}.", own, false_results.size());
  settle_weak(if_true, true_results, false_results);
  settle_weak(if_false, false_results, true_results);
  keep_unused_checks(if_true, true_results);
  keep_unused_checks(if_false, false_results);

  // A variable that either branch assigns is an extra result of both.
  std::vector<Variable> assigned;
  std::unordered_set<const void*> seen;
  for (const Subtrace* branch : {&if_true, &if_false}) {
    for (const Variable& variable : branch->assigned()) {
      if (seen.insert(variable.state().get()).second) assigned.push_back(variable);
    }
  }
  Tensors operands;
  for (const auto& [branch, results] :
       {std::pair(&if_true, &true_results), {&if_false, &false_results}}) {
    for (const Variable& variable : assigned) results->push_back(branch->current_value(variable));
    for (const Tensor& result : *results) branch->value_of(result);
    append_captured(operands, *branch);
  }
  const ir::Attributes attributes{
      .graphs = {if_true.finish(operands, true_results), if_false.finish(operands, false_results)}};
  operands.insert(operands.begin(), as_predicate("cond", predicate));
  Tensors outputs = bind_all(Primitive::Cond, operands, attributes);
  assign_from(outputs, own, assigned);
  return outputs;
}

Tensors bind_while(const Tensor& starts, Tensors state, Subtrace& body, Tensors next,
                   const Tensor& continues) {
  const Tensor flag = body.run([&] { return as_predicate("while_loop", continues); });
  Tensors outputs = bind_loop(Primitive::While, {}, std::move(state), {}, body, std::move(next),
                              {as_predicate("while_loop", starts)}, {flag});
  outputs.pop_back();
  return outputs;
}

Tensors composite(ir::Attributes attributes, Tensors operands,
                  const std::function<Tensors()>& body) {
  if (context().trace == nullptr) return body();
  Subtrace trace;
  Tensors results = trace.run(body);
  if (std::ranges::all_of(results, &Tensor::is_concrete)) return results;
  for (const Tensor& result : results) trace.value_of(result);
  append_captured(operands, trace);
  attributes.graphs = {trace.finish(operands, results)};
  Tensors outputs = bind_all(Primitive::Composite, operands, attributes);
  for (size_t i = 0; i < outputs.size(); ++i) {
    // The tensor is new, so nothing has read the flag; a copy would hide it from the tapes.
    const_cast<detail::TensorData&>(outputs[i].data()).weak = is_weak(results[i]);
  }
  return outputs;
}

uint32_t name_a_scan() {
  static std::atomic<uint32_t> count = 0;
  return ++count;
}

Tensors bind_scan(const Dim& length, bool reverse, Tensors state, const Tensors& sequences,
                  Subtrace& body, Tensors next, const Tensors& rows) {
  return bind_loop(Primitive::Scan,
                   {.starts = {length}, .loop = {.reverse = reverse, .name = name_a_scan()}},
                   std::move(state), sequences, body, std::move(next), {}, rows);
}

Tensors bind_with_size(const Tensor& value, const Dim& size, Subtrace& body, Tensors results) {
  const size_t own = results.size();
  keep_unused_checks(body, results);
  const std::vector<Variable> assigned = body.assigned();
  for (const Variable& variable : assigned) results.push_back(body.current_value(variable));
  for (const Tensor& result : results) body.value_of(result);
  Tensors operands = body.captured();
  const ir::Attributes attributes{.starts = {size}, .graphs = {body.finish(operands, results)}};
  operands.push_back(convert(value, DType::Int64));
  Tensors outputs = bind_all(Primitive::WithSize, operands, attributes);
  assign_from(outputs, own, assigned);
  return outputs;
}

}  // namespace plait
