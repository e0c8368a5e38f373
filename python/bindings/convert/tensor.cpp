// Binds Tensor, and the ways to read a tensor or a variable from Python.
#include <nanobind/stl/string.h>

#include <algorithm>

#include "bindings.h"
#include "convert/numpy.h"
#include "convert/tf_dialect.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/shape.h"
#include "trace/conversion.h"
#include "trace/tensor_data.h"
#include "trace/trace.h"

namespace plait::python {
namespace {

/// Unlike a read, this leaves no mark on a trace or a tape.
ir::Type type_of_operand(nb::handle self) {
  if (!nb::isinstance<Variable>(self)) return type_of(to_tensor("shape", self));
  const auto& variable = nb::cast<const Variable&>(self);
  return {variable.dtype(), variable.shape()};
}

nb::object item(std::string_view op, const Tensor& x) {
  const Array& array = x.array();
  if (array.layout().count() != 1) {
    fail("{}: needs exactly one element, not the shape {}.", op, x.shape());
  }
  if (array.device() != Device::Cpu) return item(op, Tensor(fetch_without_gil(array)));
  switch (x.dtype()) {
    case DType::Bool: return nb::bool_(x.item<bool>());
    case DType::UInt64: return nb::int_(x.item<uint64_t>());
    case DType::String: return to_numpy(array).attr("item")();
    default: break;
  }
  if (is_float(x.dtype())) return nb::float_(x.item<double>());
  return nb::int_(x.item<int64_t>());
}

nb::int_ as_index(const Tensor& x) {
  if (!is_integer(x.dtype()) || x.rank() != 0) {
    fail<TypeError>("only an integer scalar is an index, not {}.", to_string(type_of(x)));
  }
  return nb::int_(item("index", x));
}

int64_t length(nb::handle self) {
  const Shape shape = type_of_operand(self).shape;
  if (shape.empty()) fail<TypeError>("len: a scalar has no length.");
  return specialize(shape[0]);
}

nb::object as_numpy_array(const Tensor& x, nb::handle dtype, std::optional<bool> copy) {
  if (copy == false) fail("a tensor is immutable, so NumPy can only have a copy of it.");
  return numpy().asarray(to_numpy(x.array()), dtype);
}

/// Left alone, NumPy's functions call a method of the same name and so give a tensor. Those that
/// only rearrange are how NumPy code gets an array, so they give one, unless a trace or a tape
/// would lose sight of the result.
nb::object call_numpy_function(nb::handle /*self*/, nb::handle function, nb::handle /*types*/,
                               const nb::tuple& args, const nb::dict& kwargs) {
  if (!nb::hasattr(function, "_implementation")) return not_implemented();
  const nb::object plain = function.attr("_implementation");
  constexpr std::string_view kRearranging[] = {"squeeze",  "reshape",  "transpose", "swapaxes",
                                               "moveaxis", "rollaxis", "repeat",    "take"};
  const nb::str name(function.attr("__name__"));
  if (context().trace != nullptr || context().is_taping() ||
      std::ranges::count(kRearranging, std::string_view(name.c_str())) == 0) {
    return plain(*args, **kwargs);
  }
  const auto as_array = [](nb::handle x) {
    return nb::isinstance<Tensor>(x) || nb::isinstance<Variable>(x) ? numpy().asarray(x)
                                                                    : nb::borrow(x);
  };
  nb::list arrays;
  for (const nb::handle x : args) arrays.append(as_array(x));
  const nb::dict named;
  for (const auto [key, x] : kwargs) named[key] = as_array(x);
  return plain(*arrays, **named);
}

/// TensorFlow asks for this when it meets a value of another library.
nb::object as_tensorflow_tensor(const Tensor& x, nb::handle dtype, nb::handle /*name*/) {
  if (!x.is_concrete() || context().is_taping()) {
    fail<TypeError>(
        "plait's tensors do not mix with TensorFlow's ops in a traced function or under a tape. "
        "Use plait's ops, which plait.tf offers under TensorFlow's names.");
  }
  return nb::module_::import_("tensorflow").attr("convert_to_tensor")(to_numpy(x.array()), dtype);
}

nb::str format_tensor(nb::handle self, const std::string& specification) {
  const Tensor x = to_tensor("format", self);
  if (!x.is_concrete()) {
    const nb::object text =
        nb::module_::import_("plait._trace.text").attr("placeholder")(x, specification.c_str());
    if (!text.is_none()) return nb::str(text);
  }
  if (specification.empty()) return x.is_concrete() ? nb::str(to_numpy(x.array())) : nb::repr(self);
  const nb::object value = x.rank() == 0 ? item("format", x) : to_numpy(x.array());
  return nb::str(value.attr("__format__")(specification.c_str()));
}

nb::str describe(const Tensor& x) {
  if (!x.is_concrete()) {
    return nb::str("Tensor(traced, shape={}, dtype={})")
        .format(to_python(x.shape()), std::string(name_of(x.dtype())).c_str());
  }
  const nb::object text = nb::module_::import_("numpy").attr("array2string")(
      to_numpy(x.array()), "separator"_a = ", ", "prefix"_a = "Tensor(");
  const std::string device =
      x.device() == Device::Cpu ? "" : fmt::format(", device={}", x.device());
  return nb::str("Tensor({}, dtype={}{})")
      .format(text, std::string(name_of(x.dtype())).c_str(), device.c_str());
}

nb::any untyped(nb::object value) { return nb::steal<nb::any>(value.release()); }

void bind_reads(OperandClass& operand) {
  operand.attr("__array_priority__") = kArrayPriority;
  operand
      .def_prop_ro(
          "dtype", [](nb::handle self) { return dtype_for_caller(type_of_operand(self).dtype); },
          nb::sig("def dtype(self) -> numpy.dtype[typing.Any]"))
      .def_prop_ro(
          "shape", [](nb::handle self) { return shape_for_caller(type_of_operand(self).shape); },
          nb::sig("def shape(self) -> tuple[typing.Any, ...]"),
          "Integers, and in a traced function a Dim for each size that may vary.")
      .def_prop_ro(
          "device", [](nb::handle self) { return to_string(device_of_operand(self)); },
          "Where it lies: 'cpu' or 'cuda:0'.")
      .def_prop_ro("ndim", [](nb::handle self) { return type_of_operand(self).rank(); })
      .def_prop_ro("size", [](nb::handle self) {
        return untyped(to_python(product(type_of_operand(self).shape)));
      });
  operand.def("__len__", length);
  def(operand, "numpy", numpy_for_caller, nb::sig("def numpy(self) -> plait._typing.NumPyArray"),
      "A copy of the elements.");
  def(operand, "__array__", as_numpy_array, "dtype"_a = nb::none(), "copy"_a = nb::none(),
      nb::sig("def __array__(self, dtype: typing.Any = None, copy: bool | None = None) -> "
              "plait._typing.NumPyArray"));
  operand.def("__array_function__", call_numpy_function,
              nb::sig("def __array_function__(self, function: typing.Any, types: typing.Any, "
                      "args: typing.Any, kwargs: typing.Any, /) -> typing.Any"));
  def(operand, "__tf_tensor__", as_tensorflow_tensor, "dtype"_a = nb::none(),
      "name"_a = nb::none());
  def(operand, "item", [](const Tensor& x) { return untyped(item("item", x)); });
  def(operand, "tolist",
      [](const Tensor& x) { return untyped(to_numpy(x.array()).attr("tolist")()); });
  def(operand, "__bool__", [](const Tensor& x) { return nb::bool_(item("bool", x)); });
  def(operand, "__float__", [](const Tensor& x) { return nb::float_(item("float", x)); });
  def(operand, "__int__", [](const Tensor& x) { return nb::int_(item("int", x)); });
  def(operand, "__index__", as_index);
  def(operand, "__format__", format_tensor);
}

nb::object as_tensor_object(nb::handle value, std::optional<DType> dtype,
                            std::optional<Device> device) {
  Tensor result = asarray("asarray", value, dtype);
  // In a trace, new data is a constant, which goes where the function runs.
  const bool is_new = !nb::isinstance<Tensor>(value) && result.is_concrete() &&
                      !result.data().is_committed && context().trace == nullptr;
  if (!device && is_new && (scoped_device() || default_device() != Device::Cpu))
    device = default_device();
  if (device) result = to_device(result, *device);
  // The same object keeps the attributes that were set on it.
  const bool same =
      nb::isinstance<Tensor>(value) && &nb::cast<const Tensor&>(value).data() == &result.data();
  return same ? nb::borrow(value) : nb::cast(std::move(result));
}

}  // namespace

Device device_of_operand(nb::handle self) {
  if (nb::isinstance<Variable>(self)) return nb::cast<const Variable&>(self).device();
  return to_tensor("device", self).device();
}

void bind_tensor(Namespace& names) {
  bind_reads(names.operand);
  nb::class_<Tensor> tensor(names.module, "Tensor", names.operand, nb::dynamic_attr(),
                            nb::is_weak_referenceable(), nb::is_final(),
                            "An immutable array. Make one with `plait.asarray`.");
  tensor.def_prop_ro("_is_weak", is_weak)
      .def_prop_ro("_is_concrete", &Tensor::is_concrete)
      .def("__repr__", describe)
      .def("__str__", [](nb::handle self) { return format_tensor(self, ""); })
      .def("__copy__", [](const Tensor& x) { return x; })
      .def("__deepcopy__", [](const Tensor& x, nb::handle /*memo*/) { return x; })
      .def("__getstate__",
           [](const Tensor& x) { return nb::make_tuple(to_numpy(x.array()), is_weak(x)); })
      .def("__setstate__", [](Tensor* self, const nb::tuple& state) {
        new (self) Tensor(detached(to_tensor("pickle", state[0]), to_flag("pickle", state[1])));
      });

  def(names.module, "asarray", as_tensor_object, "value"_a, "dtype"_a = nb::none(),
      "device"_a = nb::none(),
      nb::sig("def asarray(value: plait._typing.TensorLike, "
              "dtype: plait._typing.DTypeLike | None = None, device: str | None = None) -> Tensor"),
      "A tensor with the elements of `value`. Arrays keep their dtype, and Python's floats and\n"
      "integers become float32 and int32 (or int64 if they need it). New data goes to `device`,\n"
      "or else to the default device. A tensor moves only if `device` is given.");
  def(
      names.module, "as_data",
      [](nb::handle value, std::optional<DType> dtype) { return asarray("asarray", value, dtype); },
      "value"_a, "dtype"_a = nb::none(),
      "As `asarray`, but new data stays on the host until an op or a function takes it.");
  def(
      names.module, "convert_exactly",
      [](const Tensor& x, DType dtype) { return convert_exactly("convert_to_tensor", x, dtype); },
      "value"_a, "dtype"_a, "As `astype`, but an integer that does not fit raises OverflowError.");
  def(
      names.module, "as_operand", [](const Tensor& x) { return x; }, "value"_a,
      "`value` as an op sees it: numbers, sizes and float64 arrays are weakly typed.");
  def(
      names.module, "as_dtype", [](DType dtype) { return to_python(dtype); }, "dtype"_a,
      nb::sig("def as_dtype(dtype: plait._typing.DTypeLike) -> numpy.dtype[typing.Any]"));
}

}  // namespace plait::python
