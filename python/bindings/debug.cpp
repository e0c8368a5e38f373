// Binds effects and the check of numerics.
#include "plait/debug.h"

#include "bindings.h"
#include "freed_with_gil.h"
#include "numpy.h"

namespace plait::python {
namespace {

void call_in_order(nb::handle callback, const Tensors& operands) {
  const auto held = freed_with_gil(nb::borrow(callback));
  const auto effect = [held](std::span<const Array> arrays) {
    const nb::gil_scoped_acquire gil;
    nb::list values;
    for (const Array& array : arrays) values.append(to_numpy(array));
    (*held)(values);
  };
  run_effect(effect, operands);
}

}  // namespace

void bind_debug(nb::module_& module) {
  def(module, "run_effect", call_in_order, "callback"_a, "operands"_a,
      "Calls `callback` with a list of the operands as NumPy arrays: now, or on every traced "
      "call.");

  using Check = Opened<NumericsCheck>;
  nb::class_<Check> check(
      module, "check_numerics",
      "While it is open, functions run op by op, and the first op that makes a NaN or an\n"
      "infinity raises FloatingPointError, with the layer and the line that ran it.");
  Check::def_exit(check.def(nb::init<>()).def("__enter__", [](Check& self) { self.enter(); }));
}

}  // namespace plait::python
