// Binds effects, the check of numerics, and the log of ops.
#include "plait/debug.h"

#include "bindings.h"
#include "convert/numpy.h"
#include "errors.h"
#include "freed_with_gil.h"
#include "gil.h"
#include "runtime/record/op_log.h"
#include "trace/callback.h"

namespace plait::python {
namespace {

void call_in_order(nb::handle callback, const Tensors& operands) {
  const auto held = freed_with_gil(nb::borrow(callback));
  const auto effect = [held](std::span<const Array> arrays) {
    const WithGil gil;
    nb::list values;
    for (const Array& array : arrays) values.append(to_numpy(array));
    (*held)(values);
  };
  run_effect(effect, operands);
}

/// Each result is a dtype, a shape with None for a size that varies, and the usual shape or ().
Tensors call_back(nb::handle function, nb::handle results, const Tensors& operands,
                  nb::handle before_replay) {
  constexpr std::string_view kOp = "callback";
  std::vector<CallbackResult> wanted;
  for (const nb::handle result : results) {
    CallbackResult& each = wanted.emplace_back(
        CallbackResult{to_dtype(kOp, result[0]), {}, to_integers(kOp, result[2])});
    for (const nb::handle size : nb::borrow(result[1])) {
      each.shape.push_back(size.is_none() ? std::nullopt : std::optional(to_dim(kOp, size)));
    }
  }
  const auto run = [held = freed_with_gil(nb::borrow(function))](const Tensors& given) {
    const WithGil gil;
    return to_tensors("callback", (*held)(given));
  };
  return callback(run, std::move(wanted), operands,
                  [held = freed_with_gil(nb::borrow(before_replay))] { (*held)(); });
}

nb::list entries_of(const Opened<runtime::OpLog>& log) {
  if (!log.scope) fail("this context is not open.");
  nb::list entries;
  for (const auto& [op, location, sizes, total, magnitude] : log.scope->entries()) {
    entries.append(nb::make_tuple(lenient_text(op), lenient_text(location),
                                  lenient_text(to_string(sizes)), total, magnitude));
  }
  return entries;
}

}  // namespace

void bind_debug(nb::module_& module) {
  def(module, "run_effect", call_in_order, "callback"_a, "operands"_a,
      "Calls `callback` with a list of the operands as NumPy arrays: now, or on every traced "
      "call.");
  def(module, "callback", call_back, "function"_a, "results"_a, "operands"_a, "before_replay"_a);

  using Log = Opened<runtime::OpLog>;
  nb::class_<Log> log(module, "OpLog");
  Log::def_exit(log.def(nb::init<>())
                    .def("__enter__", [](Log& self) { self.enter(); })
                    .def("entries", entries_of,
                         nb::sig("def entries(self) -> list[tuple[str, str, str, float, float]]")));

  using Check = Opened<NumericsCheck>;
  nb::class_<Check> check(
      module, "check_numerics",
      "While it is open, functions run op by op, and the first op that makes a NaN or an\n"
      "infinity raises FloatingPointError, with the layer and the line that ran it.");
  Check::def_exit(check.def(nb::init<>()).def("__enter__", [](Check& self) { self.enter(); }));
}

}  // namespace plait::python
