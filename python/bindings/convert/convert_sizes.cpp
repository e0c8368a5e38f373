// The conversions of integers, sizes and shapes.
#include "convert/convert.h"
#include "convert/numpy.h"
#include "core/fail.h"
#include "trace/trace.h"

namespace plait::python {

void fail_on_type(std::string_view op, std::string_view wanted, nb::handle got) {
  fail<TypeError>("{}: expected {}, not {}.", op, wanted,
                  got.is_none() ? "None" : nb::str(got.type().attr("__name__")).c_str());
}

bool is_sequence(nb::handle value) {
  PyObject* object = value.ptr();
  if (PyTuple_Check(object) || PyList_Check(object)) return true;
  if (PyLong_Check(object) || PyUnicode_Check(object) || PyBytes_Check(object)) return false;
  if (nb::hasattr(value, "ndim")) return nb::cast<int>(value.attr("ndim")) > 0;
  return PySequence_Check(object) != 0;
}

int64_t to_integer(std::string_view op, nb::handle value) {
  if (!PyIndex_Check(value.ptr())) fail_on_type(op, "an integer", value);
  int overflow = 0;
  const int64_t result = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  if (overflow != 0) fail<OverflowError>("{}: an integer argument exceeds 64 bits.", op);
  if (result == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return result;
}

bool is_symbolic_number(nb::handle value) {
  return !PyLong_CheckExact(value.ptr()) && nb::hasattr(value.type(), "__plait_size__");
}

bool is_traced_integer(nb::handle value) {
  if (context().trace == nullptr || PyLong_CheckExact(value.ptr()) || value.is_none()) return false;
  if (is_symbolic_number(value)) return nb::cast<bool>(value.attr("_is_run_time_size")());
  if (!nb::isinstance<Tensor>(value) && !as_variable(value)) return false;
  const Tensor x = to_tensor("size", value);
  return !x.is_concrete() && x.rank() == 0 && is_integer(x.dtype());
}

Dim to_dim(std::string_view op, nb::handle value) {
  if (nb::isinstance<Dim>(value)) return nb::cast<Dim>(value);
  if (is_traced_integer(value)) {
    return run_time_size(to_tensor(op, value), {std::string(op), Interval::kLowest});
  }
  return is_symbolic_number(value) ? to_dim(op, value.attr("__plait_size__")())
                                   : Dim(to_integer(op, value));
}

Shape to_sizes(std::string_view op, nb::handle value) {
  if (!is_sequence(value)) return {to_dim(op, value)};
  Shape shape;
  for (const nb::handle size : value) {
    if (shape.size() == kMaxRank) fail("{}: a tensor has at most {} axes.", op, kMaxRank);
    shape.push_back(to_dim(op, size));
  }
  return shape;
}

Ints to_integers(std::string_view op, nb::handle value) {
  Ints result;
  for (const Dim& size : to_sizes(op, value)) result.push_back(specialize(size));
  return result;
}

DType default_dtype(const Dim& size) {
  // To assume it would cost each mask a check.
  if (as_symbol(size) && is_run_time_size(size) && proven(size >= 0)) return DType::Int32;
  return decide(size <= INT32_MAX) && decide(size >= INT32_MIN) ? DType::Int32 : DType::Int64;
}

nb::object to_python(const Dim& size) {
  Dim resolved = resolve(size);
  if (const auto value = resolved.constant()) return nb::int_(*value);
  return nb::cast(std::move(resolved));
}

nb::tuple to_python(const Shape& shape) {
  auto result = nb::steal<nb::tuple>(PyTuple_New(std::ssize(shape)));
  if (!result.is_valid()) throw nb::python_error();
  for (size_t i = 0; i < shape.size(); ++i) {
    PyTuple_SetItem(result.ptr(), i, to_python(shape[i]).release().ptr());
  }
  return result;
}

}  // namespace plait::python
