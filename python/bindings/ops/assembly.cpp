// Binds NumPy's shorthands for joining, cutting, turning and generating arrays.
#include "plait/ops/assembly.h"

#include "ops/families.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/linalg.h"
#include "plait/ops/shape.h"

namespace plait::python {
namespace {

Tensors cut(std::string_view op, Tensors (*into)(const Tensor&, int64_t, int), const Tensor& x,
            nb::handle how, int axis) {
  if (!is_sequence(how)) return into(x, to_integer(op, how), axis);
  Shape bounds;
  for (const nb::handle bound : how) bounds.push_back(to_dim(op, bound));
  return split_at(x, bounds, axis);
}

Tensor appended(const Tensor& x, const Tensor& values, std::optional<int> axis) {
  return axis ? concatenate({x, values}, *axis) : concatenate({ravel(x), ravel(values)});
}

Tensors grids(const nb::args& vectors, const nb::kwargs& options) {
  constexpr std::string_view kOp = "meshgrid";
  const bool is_given = options.contains("indexing");
  if (options.size() > (is_given ? 1U : 0U)) fail<TypeError>("{}: takes only `indexing`.", kOp);
  const std::string indexing = is_given ? to_text(kOp, options["indexing"]) : "xy";
  if (indexing != "xy" && indexing != "ij") {
    fail("{}: `indexing` is 'xy' or 'ij', not '{}'.", kOp, indexing);
  }
  return meshgrid(to_tensors(kOp, vectors), indexing == "xy");
}

DType dtype_between(const Tensor& start, const Tensor& stop, std::optional<DType> dtype) {
  const DType given = result_type(std::array{start, stop});
  return dtype.value_or(is_float(given) ? given : DType::Float32);
}

void bind_cutting(nb::module_& module) {
  const auto x = "ary"_a;
  const auto how = "indices_or_sections"_a;
  def(
      module, "array_split",
      [](const Tensor& a, Raw<Shape> at, int axis) {
        return cut("array_split", array_split, a, at.value, axis);
      },
      x, how, "axis"_a = 0);
  def(
      module, "vsplit",
      [](const Tensor& a, Raw<Shape> at) { return cut("vsplit", split, a, at.value, 0); }, x, how);
  def(
      module, "hsplit",
      [](const Tensor& a, Raw<Shape> at) {
        return cut("hsplit", split, a, at.value, a.rank() > 1 ? 1 : 0);
      },
      x, how);
  def(
      module, "dsplit",
      [](const Tensor& a, Raw<Shape> at) { return cut("dsplit", split, a, at.value, 2); }, x, how);
}

void bind_generating(nb::module_& module) {
  using Wanted = std::optional<DType>;
  const auto dtype = "dtype"_a = nb::none();
  def(
      module, "tri",
      [](const Dim& rows, const std::optional<Dim>& columns, const Dim& offset, Wanted wanted) {
        return tri(rows, columns.value_or(rows), offset, wanted.value_or(DType::Float32));
      },
      "N"_a, "M"_a = nb::none(), "k"_a = 0, dtype);
  def(
      module, "vander",
      [](const Tensor& x, const std::optional<Dim>& columns, bool increasing) {
        return vander(x, columns.value_or(product(x.shape())), increasing);
      },
      "x"_a, "N"_a = nb::none(), "increasing"_a = false);
  def(
      module, "logspace",
      [](const Tensor& start, const Tensor& stop, const Dim& count, bool endpoint,
         const Tensor& base, Wanted wanted, int axis) {
        return moveaxis(
            logspace(start, stop, count, endpoint, base, dtype_between(start, stop, wanted)), {0},
            {axis});
      },
      "start"_a, "stop"_a, "num"_a = 50, "endpoint"_a = true, "base"_a = 10.0, dtype, "axis"_a = 0);
  def(
      module, "geomspace",
      [](const Tensor& start, const Tensor& stop, const Dim& count, bool endpoint, Wanted wanted,
         int axis) {
        return moveaxis(geomspace(start, stop, count, endpoint, dtype_between(start, stop, wanted)),
                        {0}, {axis});
      },
      "start"_a, "stop"_a, "num"_a = 50, "endpoint"_a = true, dtype, "axis"_a = 0);
  module.def("meshgrid", grids,
             nb::sig("def meshgrid(*xi: plait._typing.TensorLike, indexing: str = 'xy') -> "
                     "list[Tensor]"));
}

}  // namespace

void bind_assembly(nb::module_& module) {
  def(module, "hstack", hstack, "tup"_a);
  def(module, "vstack", vstack, "tup"_a);
  def(module, "dstack", dstack, "tup"_a);
  def(module, "column_stack", column_stack, "tup"_a);
  def(module, "append", appended, "arr"_a, "values"_a, "axis"_a = nb::none());
  def(module, "rot90", rot90, "m"_a, "k"_a = 1, "axes"_a = nb::make_tuple(0, 1));
  def(
      module, "fliplr", [](const Tensor& x) { return flip(x, 1); }, "m"_a);
  def(
      module, "flipud", [](const Tensor& x) { return flip(x, 0); }, "m"_a);
  def(
      module, "diagflat", [](const Tensor& x, int64_t offset) { return diag(ravel(x), offset); },
      "v"_a, "k"_a = 0);
  def(module, "select",
      static_cast<Tensor (*)(const Tensors&, const Tensors&, const Tensor&)>(select), "condlist"_a,
      "choicelist"_a, "default"_a = 0);
  def(module, "unravel_index", unravel_index, "indices"_a, "shape"_a);
  bind_cutting(module);
  bind_generating(module);
}

}  // namespace plait::python
