// Binds branches and loops on flat lists of tensors.
#include "plait/control_flow.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>

#include "bindings.h"
#include "core/sizes/size_scope.h"
#include "trace/conversion.h"
#include "trace/subtrace.h"

namespace plait::python {
namespace {

Tensors choose(const Tensor& predicate, nb::handle if_true, nb::handle if_false) {
  return cond(
      predicate, [&] { return to_tensors("cond", if_true()); },
      [&] { return to_tensors("cond", if_false()); });
}

Tensors repeat(nb::handle condition, nb::handle body, const Tensors& state) {
  return while_loop([&](const Tensors& now) { return to_tensor("while_loop", condition(now)); },
                    [&](const Tensors& now) { return to_tensors("while_loop", body(now)); }, state);
}

Tensors count(const Tensor& lower, const Tensor& upper, nb::handle body, const Tensors& state) {
  return fori_loop(
      lower, upper,
      [&](const Tensor& index, const Tensors& now) {
        return to_tensors("fori_loop", body(index, now));
      },
      state);
}

std::pair<Tensors, Tensors> sweep(nb::handle body, const Tensors& state, const Tensors& sequences,
                                  const std::optional<Dim>& length, bool reverse) {
  const auto step = [&](const Tensors& now, const Tensors& rows) {
    const nb::object result = body(now, rows);
    return ScanResult{to_tensors("scan", result[0]), to_tensors("scan", result[1])};
  };
  ScanResult result = scan(step, state, sequences, length, reverse);
  return {std::move(result.state), std::move(result.rows)};
}

/// Whether it asks only that a size is not 0, or that two sizes agree.
bool is_likely(const Condition& condition) {
  const Shape symbols = symbols_of(condition.expression);
  const auto holds_at = [&](int64_t size) {
    Bindings sizes;
    sizes.set(*as_symbol(symbols[0]), size);
    return sizes(condition);
  };
  if (symbols.size() > 1) return condition.relation == Condition::Relation::Zero;
  return !holds_at(0) && holds_at(1) && holds_at(2) && holds_at(3);
}

std::vector<std::tuple<std::string, std::string, bool>> describe_guesses() {
  std::vector<std::tuple<std::string, std::string, bool>> all;
  for (const auto& [condition, location] : SizeScope::current()->guesses()) {
    all.emplace_back(to_string(condition), location, is_likely(condition));
  }
  return all;
}

struct OpenSubtrace : Opened<ContextScope> {
  std::shared_ptr<Subtrace> trace = std::make_shared<Subtrace>();
};

Subtrace& trace_of(nb::handle subtrace) { return *nb::cast<OpenSubtrace&>(subtrace).trace; }

}  // namespace

void bind_control_flow(nb::module_& module) {
  def(module, "cond", choose, "predicate"_a, "if_true"_a, "if_false"_a);
  def(module, "while_loop", repeat, "condition"_a, "body"_a, "state"_a);
  def(module, "fori_loop", count, "lower"_a, "upper"_a, "body"_a, "state"_a);
  def(module, "scan", sweep, "body"_a, "state"_a, "sequences"_a, "length"_a = nb::none(),
      "reverse"_a = false);

  nb::class_<OpenSubtrace> subtrace(module, "Subtrace",
                                    "A branch or a loop's body. Ops go to it while it is open.");
  subtrace.def(nb::init<>()).def("__enter__", [](OpenSubtrace& self) {
    self.enter(self.trace.get());
  });
  OpenSubtrace::def_exit(subtrace);
  def(
      module, "add_parameter",
      [](nb::handle body, const Shape& shape, DType dtype) {
        return trace_of(body).add_parameter({dtype, shape});
      },
      "body"_a, "shape"_a, "dtype"_a);
  module.def(
      "keep_unused_checks",
      [] {
        if (Trace* trace = context().trace) trace->root().keeps_unused_checks = true;
      },
      "Makes the open trace raise even where nothing uses the result of the op that does.");
  module.def("is_run_time_size", is_run_time_size, "size"_a);
  module.def(
      "count_as_size",
      [](const Tensor& value, std::string op) { return count_as_size(value, std::move(op)); },
      "value"_a, "op"_a);
  module.def(
      "open_sizes",
      [] { return context().trace != nullptr ? context().trace->open_sizes.size() : 0; },
      "How many run-time sizes the innermost function, branch or loop's body has computed.");
  module.def("is_taping", [] { return context().is_taping(); });
  module.def("is_in_branch",
             [] { return context().trace != nullptr && context().trace->is_branch(); });
  module.def(
      "branch_id",
      [] {
        const Trace* trace = context().trace;
        return reinterpret_cast<uintptr_t>(trace != nullptr && trace->is_branch() ? trace
                                                                                  : nullptr);
      },
      "Tells the branch or the loop's body being traced from those around it. It is 0 outside "
      "any.");
  module.def("guesses", describe_guesses,
             "Each condition that the open trace assumes of a computed size, its line, and whether "
             "it is likely to hold.");
  module.def("assignments_traced", [] {
    return context().trace != nullptr ? context().trace->root().assignment_count : 0;
  });
  def(
      module, "as_predicate", [](const Tensor& x) { return as_predicate("bool", x); }, "x"_a);
  def(
      module, "bind_cond",
      [](const Tensor& predicate, nb::handle if_true, const Tensors& true_results,
         nb::handle if_false, const Tensors& false_results) {
        return bind_cond(predicate, trace_of(if_true), true_results, trace_of(if_false),
                         false_results);
      },
      "predicate"_a, "if_true"_a, "true_results"_a, "if_false"_a, "false_results"_a);
  def(
      module, "bind_while",
      [](const Tensor& starts, const Tensors& state, nb::handle body, const Tensors& next,
         const Tensor& continues) {
        return bind_while(starts, state, trace_of(body), next, continues);
      },
      "starts"_a, "state"_a, "body"_a, "next"_a, "continues"_a);
}

}  // namespace plait::python
