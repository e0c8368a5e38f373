// Binds what `plait/_trace/numbers.py` needs to give a trace the sizes and scalars of each call.
#include <nanobind/stl/string.h>

#include "bindings.h"
#include "core/sizes/size_scope.h"
#include "ops/support.h"
#include "trace/conversion.h"
#include "trace/trace.h"

namespace plait::python {
namespace {

template <Opcode opcode>
Tensor exact(const Tensor& a, const Tensor& b) {
  return ops::elementwise(opcode, {a, b});
}

SizeScope& open_scope() {
  if (SizeScope::current() == nullptr) fail<InternalError>("no trace is under way.");
  return *SizeScope::current();
}

}  // namespace

void bind_supplied(nb::module_& module) {
  nb::class_<Bindings>(module, "Sizes", "The values of a trace's symbols in one call.")
      .def("of", [](const Bindings& sizes, const Dim& size) { return sizes(size); })
      .def("set", [](Bindings& sizes, const Dim& symbol, int64_t value) {
        sizes.set(as_symbol(symbol).value(), value);
      });

  module.def("size_scope_id",
             [] { return SizeScope::current() != nullptr ? SizeScope::current()->id() : 0; });
  module.def("seen_size", [](const Dim& size) { return open_scope().seen()(size); });
  module.def("supplied_size", [](std::string name, int64_t seen, int64_t least) {
    return open_scope().add_symbol(std::move(name), seen, {least, Interval::kHighest});
  });
  def(
      module, "supplied_scalar",
      [](DType dtype) {
        if (context().trace == nullptr) fail<InternalError>("no trace is under way.");
        return context().trace->root().add_supplied({dtype, {}});
      },
      "dtype"_a);
  def(module, "exact_add", exact<Opcode::ExactAdd>, "a"_a, "b"_a);
  def(module, "exact_subtract", exact<Opcode::ExactSubtract>, "a"_a, "b"_a);
  def(module, "exact_multiply", exact<Opcode::ExactMultiply>, "a"_a, "b"_a);
  def(module, "exact_power", exact<Opcode::ExactPower>, "a"_a, "b"_a);
  def(module, "at_most", exact<Opcode::AtMost>, "a"_a, "b"_a);
  def(
      module, "divisor", [](const Tensor& x) { return ops::elementwise(Opcode::Divisor, {x}); },
      "x"_a);
  def(module, "as_literal", as_literal, "exact"_a, "dtype"_a);
  def(module, "convert", convert, "x"_a, "dtype"_a, "weak"_a);
}

}  // namespace plait::python
