// Binds the ops that rearrange elements.
#include "plait/ops/shape.h"

#include "bindings.h"

namespace plait::python {
namespace {

/// A method takes its sizes or axes one by one, or as one sequence.
nb::object packed(const nb::args& values) {
  return values.size() == 1 ? nb::object(values[0]) : nb::object(values);
}

void bind_methods(OperandClass& operand) {
  operand.def(
      "reshape",
      [](nb::handle self, const nb::args& shape) {
        return reshape(to_tensor("reshape", self), to_sizes("reshape", packed(shape)));
      },
      nb::sig("def reshape(self, *shape: plait._typing.ShapeLike) -> Tensor"));
  operand.def(
      "transpose",
      [](nb::handle self, const nb::args& axes) {
        return transpose(
            to_tensor("transpose", self),
            axes.empty() ? Axes() : Parameter<Axes>::convert("transpose", packed(axes)));
      },
      nb::sig("def transpose(self, *axes: plait._typing.ShapeLike | None) -> Tensor"));
  operand.def_prop_ro("T", [](nb::handle self) { return transpose(to_tensor("transpose", self)); });
}

}  // namespace

void bind_shape(Namespace& names) {
  nb::module_& module = names.module;
  bind_methods(names.operand);
  def(module, "reshape", reshape, "a"_a, "shape"_a);
  def(module, "broadcast_to", broadcast_to, "array"_a, "shape"_a);
  def(module, "transpose", transpose, "a"_a, "axes"_a = nb::none());
  names.def_with_method("swapaxes", swapaxes, "a"_a, "axis1"_a, "axis2"_a);
  def(module, "expand_dims", expand_dims, "a"_a, "axis"_a);
  def(module, "flip", flip, "m"_a, "axis"_a = nb::none());
  def(module, "concatenate", concatenate, "arrays"_a, "axis"_a = 0);
  def(module, "stack", stack, "arrays"_a, "axis"_a = 0);
}

}  // namespace plait::python
