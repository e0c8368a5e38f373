// Binds the ops that rearrange elements.
#include "plait/ops/shape.h"

#include <algorithm>

#include "bindings.h"
#include "plait/ops/repetition.h"

namespace plait::python {
namespace {

/// A method takes its sizes or axes one by one, or as one sequence.
nb::object packed(const nb::args& values) {
  return values.size() == 1 ? nb::object(values[0]) : nb::object(values);
}

Tensors split_either_way(const Tensor& x, Raw<Shape> how, int axis) {
  if (!is_sequence(how.value)) return split(x, to_integer("split", how.value), axis);
  Shape bounds;
  for (const nb::handle bound : how.value) bounds.push_back(to_dim("split", bound));
  return split_at(x, bounds, axis);
}

Tensor repeat_either_way(const Tensor& x, Raw<Shape> repeats, std::optional<int> axis) {
  const Tensor source = axis ? x : ravel(x);
  if (!is_sequence(repeats.value)) {
    return repeat(source, to_dim("repeat", repeats.value), axis.value_or(0));
  }
  std::vector<int64_t> counts;
  for (const nb::handle count : repeats.value) counts.push_back(to_integer("repeat", count));
  return repeat(source, counts, axis.value_or(0));
}

/// One width, one pair, or either of those for each axis.
std::vector<std::pair<Dim, Dim>> to_widths(nb::handle value, int rank) {
  const auto to_pair = [](nb::handle widths) {
    const Shape sizes = to_sizes("pad", widths);
    if (sizes.empty() || sizes.size() > 2) fail("pad: {} is not a pair of widths.", sizes);
    return std::pair(sizes.front(), sizes.back());
  };
  std::vector<std::pair<Dim, Dim>> widths;
  if (is_sequence(value) && (nb::len(value) == 0 || is_sequence(value[0]))) {
    for (const nb::handle pair : value) widths.push_back(to_pair(pair));
  } else {
    widths.push_back(to_pair(value));
  }
  return widths.size() == 1 ? std::vector(rank, widths[0]) : widths;
}

Tensor pad_by_name(const Tensor& x, nb::handle widths, const std::string& mode,
                   const Tensor& constant) {
  constexpr std::array kModes = {"constant", "edge", "reflect", "symmetric", "wrap"};
  const auto found = std::find(kModes.begin(), kModes.end(), mode);
  if (found == kModes.end()) {
    fail("pad: the mode is constant, edge, reflect, symmetric or wrap, not '{}'.", mode);
  }
  return pad(x, to_widths(widths, x.rank()), static_cast<PadMode>(found - kModes.begin()),
             constant);
}

Tensor roll_axes(const Tensor& x, Shape shifts, const std::optional<Ints>& given) {
  Ints axes = given.value_or(Ints{0});
  if (shifts.size() == 1) shifts.resize(axes.size(), Dim(shifts[0]));
  if (axes.size() == 1) axes = Ints::filled(static_cast<int>(shifts.size()), axes[0]);
  if (std::ssize(shifts) != axes.size())
    fail("roll: the shifts {} do not suit the axes {}.", shifts, axes);
  Tensor result = given ? x : ravel(x);
  for (int i = 0; i < axes.size(); ++i)
    result = roll(result, shifts[i], to_axis("roll", nb::int_(axes[i])));
  return reshape(result, x.shape());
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
  def(module, "unstack", unstack, "x"_a, "axis"_a = 0);
  def(module, "split", split_either_way, "ary"_a, "indices_or_sections"_a, "axis"_a = 0);
  def(module, "moveaxis", moveaxis, "a"_a, "source"_a, "destination"_a);
  names.def_with_method("squeeze", squeeze, "a"_a, "axis"_a = nb::none());
  def(module, "ravel", ravel, "a"_a);
  def(names.operand, "flatten", ravel);

  def(module, "tile", tile, "A"_a, "reps"_a);
  def(module, "repeat", repeat_either_way, "a"_a, "repeats"_a, "axis"_a = nb::none());
  def(module, "pad", pad_by_name, "array"_a, "pad_width"_a, "mode"_a = "constant",
      "constant_values"_a = 0);
  def(module, "roll", roll_axes, "a"_a, "shift"_a, "axis"_a = nb::none());
}

}  // namespace plait::python
