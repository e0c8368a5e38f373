// Binds subscripts, iteration, and the ops that pick or place elements by index.
#include "plait/ops/indexing.h"

#include <algorithm>

#include "bindings.h"
#include "convert/numpy.h"
#include "cpython.h"
#include "ops/array/subscript.h"
#include "ops/support.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/shape.h"

namespace plait::python {
namespace {

/// An empty list has no dtype of its own.
Tensor to_indices(std::string_view op, nb::handle value) {
  const Tensor indices = to_tensor(op, value);
  const bool is_list = PyList_Check(value.ptr()) || PyTuple_Check(value.ptr());
  return is_list && proven(product(indices.shape()) == 0) ? astype(indices, DType::Int64) : indices;
}

/// As in Python, a slice takes integers of any length.
std::optional<Dim> to_bound(nb::handle value) {
  if (value.is_none()) return std::nullopt;
  if (PyLong_Check(value.ptr())) return PyNumber_AsSsize_t(value.ptr(), nullptr);
  return to_dim("index", value);
}

bool has_traced_bound(nb::handle item) {
  if (!PySlice_Check(item.ptr())) return false;
  const auto slice = cpython::parts_of(item);
  return is_traced_integer(slice.start) || is_traced_integer(slice.stop);
}

Subscript to_subscript(nb::handle item) {
  if (item.is_none()) return NewAxis{};
  if (item.is(Py_Ellipsis)) return Ellipsis{};
  if (PySlice_Check(item.ptr())) {
    const auto slice = cpython::parts_of(item);
    return Slice{to_bound(slice.start), to_bound(slice.stop),
                 specialize(to_bound(slice.step).value_or(1))};
  }
  const bool is_integer = PyLong_Check(item.ptr()) && !PyBool_Check(item.ptr());
  if (is_integer || nb::isinstance<Dim>(item) || nb::isinstance(item, numpy().integer)) {
    return *to_bound(item);
  }
  if (!is_tensor_like(item)) {
    fail<IndexError>("index: cannot index with {}.", nb::repr(item).c_str());
  }
  return to_indices("index", item);
}

Tensor get_item(const Tensor& x, nb::handle key) {
  if (!PyTuple_Check(key.ptr()) && !has_traced_bound(key)) return subscript(x, {to_subscript(key)});
  const nb::tuple items =
      PyTuple_Check(key.ptr()) ? nb::borrow<nb::tuple>(key) : nb::make_tuple(key);
  std::vector<Subscript> subscripts;
  std::vector<size_t> traced;
  for (const nb::handle item : items) {
    if (has_traced_bound(item)) traced.push_back(subscripts.size());
    const bool is_traced = !traced.empty() && traced.back() == subscripts.size();
    subscripts.push_back(is_traced ? Slice{} : to_subscript(item));
  }
  Tensor cut = x;
  for (const size_t i : traced) {
    const auto slice = cpython::parts_of(items[i]);
    const auto bound = [](nb::handle value) {
      if (value.is_none()) return Tensor();
      return is_traced_integer(value) ? to_tensor("index", value) : from_size(*to_bound(value));
    };
    cut = slice_between(cut, ops::axis_of_subscript(subscripts, i, x.rank()), bound(slice.start),
                        bound(slice.stop), specialize(to_bound(slice.step).value_or(1)));
  }
  return subscript(cut, subscripts);
}

void set_item(nb::handle /*self*/, nb::handle /*key*/, nb::handle /*value*/) {
  fail<TypeError>(
      "elements cannot be assigned. Make a new tensor with plait.where, plait.scatter_update or "
      "plait.dynamic_update_slice.");
}

nb::object iterate(const Tensor& x) {
  if (x.rank() == 0) fail<TypeError>("iter: a scalar has no rows.");
  const nb::module_ builtins = nb::module_::import_("builtins");
  return builtins.attr("map")(nb::cast(x).attr("__getitem__"),
                              builtins.attr("range")(specialize(x.shape()[0])));
}

template <Tensor (*pick)(const Tensor&, const Tensor&, int)>
Tensor along(const Tensor& x, Raw<Tensor> indices, std::optional<int> axis) {
  return pick(axis ? x : ravel(x), to_indices("take", indices.value), axis.value_or(0));
}

Tensor scatter_by_name(const Tensor& x, const Tensor& indices, const Tensor& updates,
                       const std::optional<std::string>& reduction) {
  if (!reduction) return scatter_update(x, indices, updates);
  constexpr std::array kNames = {"replace", "add", "mul", "min", "max"};
  const auto found = std::find(kNames.begin(), kNames.end(), *reduction);
  if (found == kNames.end()) {
    fail("scatter_update: the reduction is add, mul, min, max or None, not '{}'.", *reduction);
  }
  return scatter_update(x, indices, updates, static_cast<Update>(found - kNames.begin()));
}

Dim count_segments(const Tensor& ids) {
  if (!is_integer(ids.dtype())) fail<TypeError>("segment ids are integers, not {}.", ids.dtype());
  return ops::count_up_to("segment ids", ids);
}

template <Tensor (*combine)(const Tensor&, const Tensor&, const Dim&)>
Tensor by_segment(const Tensor& x, const Tensor& ids, const std::optional<Dim>& count) {
  return combine(x, ids, count ? *count : count_segments(ids));
}

}  // namespace

void bind_indexing(Namespace& names) {
  def(names.operand, "__getitem__", get_item);
  def(names.operand, "__setitem__", set_item);
  def(names.operand, "__iter__", iterate,
      nb::sig("def __iter__(self) -> collections.abc.Iterator[Tensor]"));

  nb::module_& module = names.module;
  def(module, "take", along<take>, "a"_a, "indices"_a, "axis"_a = nb::none());
  def(module, "take_along_axis", along<take_along_axis>, "arr"_a, "indices"_a, "axis"_a = -1);
  def(
      module, "nonzero", [](const Tensor& x) { return nb::tuple(nb::cast(nonzero(x))); }, "a"_a,
      nb::sig("def nonzero(a: plait._typing.TensorLike) -> tuple[Tensor, ...]"));
  def(module, "dynamic_slice", dynamic_slice, "x"_a, "starts"_a, "sizes"_a,
      "The block of shape `sizes` at `starts`, moved to fit if it would cross an edge.");
  def(module, "dynamic_update_slice", dynamic_update_slice, "x"_a, "update"_a, "starts"_a,
      "`x`, with `update` in place of the block that `dynamic_slice` would give.");
  def(module, "scatter_update", scatter_by_name, "x"_a, "indices"_a, "updates"_a,
      "reduction"_a = nb::none(),
      "`x`, with `updates` at the positions in the last axis of `indices`. They replace what is\n"
      "there, unless `reduction` is 'add', 'mul', 'min' or 'max'.");
  const auto count = "num_segments"_a = nb::none();
  def(module, "segment_sum", by_segment<segment_sum>, "data"_a, "segment_ids"_a, count,
      "The sum of the rows with each id. An id that is out of range drops its row.");
  def(module, "segment_prod", by_segment<segment_prod>, "data"_a, "segment_ids"_a, count,
      "The product of the rows with each id. An id that is out of range drops its row.");
  def(module, "segment_min", by_segment<segment_min>, "data"_a, "segment_ids"_a, count,
      "The minimum of the rows with each id. An id that is out of range drops its row.");
  def(module, "segment_max", by_segment<segment_max>, "data"_a, "segment_ids"_a, count,
      "The maximum of the rows with each id. An id that is out of range drops its row.");
}

}  // namespace plait::python
