// Outside a trace each of these is the plain C++ statement.
#include "plait/control_flow.h"

#include <algorithm>

#include "core/host.h"
#include "core/sizes/size_scope.h"
#include "ir/rules/rules.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/shape.h"
#include "trace/conversion.h"
#include "trace/subtrace.h"
#include "trace/tensor_data.h"
#include "trace/traced_function.h"

namespace plait {
namespace {

bool is_tracing() { return context().trace != nullptr; }

Tensors parameters_like(Subtrace& trace, const Tensors& values, int dropped_axes = 0) {
  Tensors parameters;
  for (const Tensor& x : values) {
    parameters.push_back(
        trace.add_parameter({x.dtype(), Shape(x.shape().begin() + dropped_axes, x.shape().end())}));
  }
  return parameters;
}

/// A number has no dtype of its own, and a loop's state needs one.
Tensors settled(Tensors state) {
  for (Tensor& x : state) x = astype(x, x.dtype());
  return state;
}

/// What a trace checks once, an eager loop checks on each iteration, so that both refuse the same.
Tensors checked_state(std::string_view op, const Tensors& state, Tensors next) {
  if (next.size() != state.size())
    fail("{}: the body takes {} tensors and gives {}.", op, state.size(), next.size());
  for (size_t i = 0; i < state.size(); ++i) {
    const DType dtype = state[i].dtype();
    if (is_weak(next[i]) && converts_implicitly(next[i].dtype(), dtype))
      next[i] = astype(next[i], dtype);
    if (!ir::decide_equal(type_of(state[i]), type_of(next[i]))) {
      fail("{}: a value enters the body as {} and leaves it as {}.", op, type_of(state[i]),
           type_of(next[i]));
    }
  }
  return next;
}

Tensors joined(Tensors first, const Tensors& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

ScanResult split_at(const Tensors& all, size_t count) {
  const auto middle = all.begin() + static_cast<int64_t>(count);
  return {{all.begin(), middle}, {middle, all.end()}};
}

/// With no iteration to run, only a trace of the body can tell the types of its rows.
Tensors no_rows(const ScanBody& body, const Tensors& state, const Tensors& sequences) {
  std::vector<TensorSpec> specs;
  for (const Tensor& x : joined(state, sequences)) {
    const Ints& sizes = x.array().sizes();
    specs.push_back(
        {{sizes.begin() + (specs.size() < state.size() ? 0 : 1), sizes.end()}, x.dtype()});
  }
  const auto rows_of = [&](const Tensors& all) {
    const ScanResult given = split_at(all, state.size());
    return body(given.state, given.rows).rows;
  };
  Tensors rows;
  for (const TensorSpec& spec : infer_specs(rows_of, specs)) {
    Shape shape = {0};
    for (const auto& size : spec.shape) shape.emplace_back(size.value_or(0));
    rows.push_back(zeros(shape, spec.dtype));
  }
  return rows;
}

ScanResult scan_now(const ScanBody& body, Tensors state, const Tensors& sequences, int64_t length,
                    bool reverse) {
  if (length == 0) return {state, no_rows(body, state, sequences)};
  std::vector<Tensors> columns;
  for (int64_t iteration = 0; iteration < length; ++iteration) {
    const int64_t at = reverse ? length - 1 - iteration : iteration;
    Tensors rows;
    for (const Tensor& x : sequences)
      rows.push_back(reshape(slice(x, 0, at, 1), {x.shape().begin() + 1, x.shape().end()}));
    ScanResult result = body(state, rows);
    state = checked_state("scan", state, std::move(result.state));
    columns.resize(result.rows.size(), Tensors(length));
    for (size_t i = 0; i < columns.size(); ++i) columns[i][at] = result.rows[i];
    poll_interrupt();
  }
  Tensors stacked;
  for (const Tensors& column : columns) stacked.push_back(stack(settled(column)));
  return {std::move(state), std::move(stacked)};
}

}  // namespace

Tensors cond(const Tensor& predicate, const Branch& if_true, const Branch& if_false) {
  const Tensor flag = as_predicate("cond", predicate);
  if (flag.is_concrete()) return flag.item<bool>() ? if_true() : if_false();
  Subtrace first;
  Tensors true_results = first.run(if_true);
  Subtrace second;
  Tensors false_results = second.run(if_false);
  return bind_cond(flag, first, std::move(true_results), second, std::move(false_results));
}

Tensors while_loop(const std::function<Tensor(const Tensors&)>& condition,
                   const std::function<Tensors(const Tensors&)>& body, Tensors state) {
  state = settled(std::move(state));
  const auto step = [&](const Tensors& now) { return checked_state("while_loop", now, body(now)); };
  if (!is_tracing()) {
    for (; as_predicate("while_loop", condition(state)).item<bool>(); poll_interrupt())
      state = step(state);
    return state;
  }
  const Tensor starts = condition(state);
  Subtrace trace;
  Tensors next = trace.run([&] { return step(parameters_like(trace, state)); });
  const Tensor continues = trace.run([&] { return condition(next); });
  return bind_while(starts, std::move(state), trace, std::move(next), continues);
}

Tensors fori_loop(const Tensor& lower, const Tensor& upper,
                  const std::function<Tensors(const Tensor&, const Tensors&)>& body,
                  Tensors state) {
  for (const Tensor& bound : {lower, upper}) {
    if (!is_integer(bound.dtype()) || bound.rank() != 0) {
      fail<TypeError>("fori_loop: a bound must be an integer scalar, not {}.", type_of(bound));
    }
  }
  state.push_back(astype(lower, result_type(std::array{lower, upper})));
  const auto step = [&](const Tensors& all) {
    return joined(body(all.back(), {all.begin(), all.end() - 1}), {all.back() + 1});
  };
  state =
      while_loop([&](const Tensors& all) { return all.back() < upper; }, step, std::move(state));
  state.pop_back();
  return state;
}

ScanResult scan(const ScanBody& body, Tensors state, const Tensors& sequences,
                std::optional<Dim> length, bool reverse) {
  for (const Tensor& x : sequences) {
    if (x.rank() == 0) fail("scan: a scalar has no axis to scan along.");
    if (!length) length = x.shape()[0];
    if (!decide(x.shape()[0] == *length))
      fail("scan: {} does not have {} rows.", x.shape(), *length);
  }
  if (!length || decide(*length < 0)) fail("scan: needs a sequence, or a length of 0 or more.");
  state = settled(std::move(state));
  if (!is_tracing())
    return scan_now(body, std::move(state), sequences, specialize(*length), reverse);
  Subtrace trace;
  const Tensors parameters = parameters_like(trace, state);
  ScanResult result =
      trace.run([&] { return body(parameters, parameters_like(trace, sequences, 1)); });
  return split_at(
      bind_scan(*length, reverse, state, sequences, trace, std::move(result.state), result.rows),
      state.size());
}

Tensors with_size(const Tensor& size, const std::function<Tensors(const Dim&)>& body) {
  if (!is_integer(size.dtype()) || size.rank() != 0) {
    fail<TypeError>("with_size: the size must be an integer scalar, not {}.", type_of(size));
  }
  if (size.is_concrete()) return body(size.item<int64_t>());
  Subtrace trace;
  // No size is seen. The stand-in only guides the schedule: a guard on it fails when it is checked.
  constexpr int64_t kStandIn = 16;
  const Dim symbol = SizeScope::current()->add_symbol("size", kStandIn);
  return bind_with_size(size, symbol, trace, trace.run([&] { return body(symbol); }));
}

}  // namespace plait
