// The conversions of numbers, arrays and nested lists to tensors.
#include <algorithm>
#include <utility>

#include "convert/convert.h"
#include "convert/numpy.h"
#include "core/fail.h"
#include "cpython.h"
#include "ops/support.h"
#include "plait/ops/creation.h"
#include "plait/ops/shape.h"
#include "runtime/evaluate.h"
#include "trace/conversion.h"
#include "trace/tensor_data.h"
#include "trace/trace.h"
#include "tracing/watched_places.h"

namespace plait::python {
namespace {

bool is_list(nb::handle value) {
  return PyList_Check(value.ptr()) || PyTuple_Check(value.ptr()) || PyRange_Check(value.ptr());
}

bool is_text(nb::handle value) {
  return PyUnicode_Check(value.ptr()) || PyBytes_Check(value.ptr());
}

/// NumPy's float64 derives from float, but has a dtype of its own.
bool is_python_float(nb::handle value) {
  return PyFloat_CheckExact(value.ptr()) || (PyFloat_Check(value.ptr()) && !is_numpy(value));
}

bool is_foreign_array(nb::handle value) {
  return is_numpy(value) || nb::hasattr(value.type(), "__array__");
}

/// A gradient or a trace would be lost between the libraries, so only `asarray` takes one of
/// TensorFlow's tensors, and only if it has a value.
void refuse_tensorflow(std::string_view op, nb::handle value, bool takes_values) {
  if (is_numpy(value)) return;
  const nb::str module(value.type().attr("__module__"));
  if (!std::string_view(module.c_str()).starts_with("tensorflow.")) return;
  if (takes_values && nb::hasattr(value, "numpy")) return;
  fail<TypeError>(
      "{}: this is one of TensorFlow's tensors, which do not mix with plait's. Copy its value with "
      "plait.asarray, or adopt its dataset with plait.data.Dataset.from_tf and map that.",
      op);
}

Tensor integer_literal(std::string_view op, nb::handle number) {
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
  if (overflow == 0) return value;
  const uint64_t large = PyLong_AsUnsignedLongLong(number.ptr());
  if (PyErr_Occurred() == nullptr) return large;
  PyErr_Clear();
  fail<OverflowError>("{}: an integer operand exceeds 64 bits.", op);
}

Tensor size_as_number(const Dim& size) {
  return convert(from_size(size), default_dtype(size), true);
}

Array owned(std::string_view op, const Array& array, std::optional<DType> wanted) {
  const DType dtype = wanted.value_or(array.dtype());
  if ((dtype == DType::String) != (array.dtype() == DType::String)) {
    fail<TypeError>("{}: cannot convert {} to {}.", op, array.dtype(), dtype);
  }
  return array.is_borrowed() || dtype != array.dtype() ? runtime::copy_as(array, dtype) : array;
}

/// The leaves of nested lists, and what kinds they are of.
struct Leaves {
  Leaves(std::string_view op, nb::handle value) : op(op) { add(value, 0); }

  void add(nb::handle value, int depth) {
    if (!is_list(value)) return add_leaf(value, depth);
    const auto length = static_cast<int64_t>(nb::len(value));
    if (depth == kMaxRank) fail("{}: a tensor has at most {} axes.", op, kMaxRank);
    if (depth == sizes.size() && values.empty()) {
      sizes.push_back(length);
      values.reserve(Layout::contiguous(DType::Int64, sizes).count());
    }
    ragged |= depth >= sizes.size() || sizes[depth] != length;
    for (const nb::handle item : value) add(item, depth + 1);
  }

  void add_leaf(nb::handle value, int depth) {
    ragged |= depth != sizes.size();
    values.push_back(nb::borrow(value));
    ++(PyBool_Check(value.ptr())   ? bools
       : PyLong_Check(value.ptr()) ? integers
       : is_python_float(value)    ? floats
       : is_text(value)            ? texts
       : is_numpy(value)           ? arrays
                                   : others);
  }

  std::string_view op;
  Ints sizes;
  std::vector<nb::object> values;
  bool ragged = false;
  size_t bools = 0, integers = 0, floats = 0, texts = 0, arrays = 0, others = 0;
};

Array float_array(const Leaves& leaves, DType dtype) {
  const Array exact = Array::empty(DType::Float64, leaves.sizes);
  double* next = exact.data_as<double>();
  for (const nb::object& number : leaves.values) {
    *next = PyFloat_AsDouble(number.ptr());
    if (*next++ == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  }
  return owned(leaves.op, exact, dtype);
}

Array integer_array(const Leaves& leaves, std::optional<DType> dtype) {
  const auto [least, most] = std::minmax_element(leaves.values.begin(), leaves.values.end());
  const Tensor low = integer_literal(leaves.op, *least);
  const Tensor high = integer_literal(leaves.op, *most);
  const bool huge = high.dtype() == DType::UInt64;
  if (!dtype) dtype = huge ? DType::UInt64 : promote_types(low.dtype(), high.dtype());
  if (huge && is_integer(*dtype) && dtype != DType::UInt64) {
    fail<OverflowError>("{}: {} does not fit in {}.", leaves.op, nb::str(*most).c_str(), *dtype);
  }
  // These throw if a number does not fit.
  convert(low, *dtype);
  convert(high, *dtype);
  const Array exact = Array::empty(huge ? DType::UInt64 : DType::Int64, leaves.sizes);
  std::transform(leaves.values.begin(), leaves.values.end(), exact.data_as<uint64_t>(),
                 [](nb::handle number) { return PyLong_AsUnsignedLongLongMask(number.ptr()); });
  return owned(leaves.op, exact, dtype);
}

Array plain_array(const Leaves& leaves, std::optional<DType> dtype) {
  const std::string_view op = leaves.op;
  if (leaves.ragged) fail("{}: the nested lists differ in length, so they form no array.", op);
  if (leaves.texts > 0 || dtype == DType::String) {
    std::vector<std::string> strings;
    for (const nb::object& text : leaves.values) {
      if (!is_text(text)) fail<TypeError>("{}: cannot treat numbers as strings.", op);
      strings.push_back(to_bytes(op, text));
    }
    return owned(op, Array::from_strings(leaves.sizes, std::move(strings)), dtype);
  }
  if (leaves.floats > 0 || leaves.values.empty() || (dtype && is_float(*dtype))) {
    return float_array(leaves, dtype.value_or(DType::Float32));
  }
  return integer_array(leaves, leaves.integers > 0 ? dtype : dtype.value_or(DType::Bool));
}

/// Nested lists, or a lone number or string. Without a `dtype`, floats are weak.
Tensor from_lists(std::string_view op, nb::handle value, std::optional<DType> dtype) {
  const Leaves leaves(op, value);
  if (leaves.arrays + leaves.others == 0) {
    const Tensor result(plain_array(leaves, dtype));
    return !dtype && is_float(result.dtype()) ? detached(result, true) : result;
  }
  if (leaves.arrays == leaves.values.size() && !leaves.ragged) {
    return from_user_array(owned(op, view_numpy(op, value), dtype));
  }
  const auto convert_item = [&](nb::handle item) {
    if (dtype) return asarray(op, item, dtype);
    return nb::isinstance<Dim>(item) ? size_as_number(to_dim(op, item)) : to_tensor(op, item);
  };
  Tensors items;
  // Rows may be tensors and lists side by side.
  if (leaves.ragged) {
    for (const nb::handle row : value) items.push_back(convert_item(row));
    return stack(items);
  }
  for (const nb::object& leaf : leaves.values) items.push_back(convert_item(leaf));
  return reshape(stack(items), ops::joined(to_shape(leaves.sizes), items[0].shape()));
}

/// Inside an op, what is made from numbers alone follows the other operands. Once Python holds
/// such a tensor it has a device like any other, unless it is a scalar, such as a loop's counter.
/// Under a GPU default, the host's are data to send.
Tensor held_to_its_device(Tensor x) {
  const detail::TensorData& data = x.data();
  if (data.is_committed || data.weak || !data.array.has_value() || x.rank() == 0 ||
      context().trace != nullptr) {
    return x;
  }
  if (x.device() != Device::Cpu || (!scoped_device() && default_device() == Device::Cpu)) commit(x);
  return x;
}

/// A tensor, a variable, or an object that stands for one.
std::optional<Tensor> as_own_tensor(std::string_view op, nb::handle value) {
  if (nb::isinstance<Tensor>(value)) return held_to_its_device(nb::cast<Tensor>(value));
  if (nb::isinstance<Variable>(value)) {
    check_watched_places();
    return nb::cast<const Variable&>(value).value();
  }
  if (PyFloat_CheckExact(value.ptr()) || PyLong_CheckExact(value.ptr()) || is_numpy(value) ||
      !nb::hasattr(value.type(), "__plait_tensor__")) {
    return std::nullopt;
  }
  const nb::object result = value.attr("__plait_tensor__")();
  if (!nb::isinstance<Tensor>(result) && !nb::isinstance<Variable>(result)) {
    fail_on_type(op, "a Tensor from __plait_tensor__", result);
  }
  return as_own_tensor(op, result);
}

}  // namespace

bool is_tensor_like(nb::handle value) {
  return nb::isinstance<Tensor>(value) || PyFloat_Check(value.ptr()) || PyLong_Check(value.ptr()) ||
         nb::isinstance<Dim>(value) || is_list(value) || is_foreign_array(value) ||
         nb::hasattr(value.type(), "__plait_tensor__") || PyComplex_Check(value.ptr());
}

Tensor to_tensor(std::string_view op, nb::handle value) {
  if (auto tensor = as_own_tensor(op, value)) return *std::move(tensor);
  if (is_python_float(value)) return cpython::real(value.ptr());
  if (PyBool_Check(value.ptr())) return value.ptr() == Py_True;
  if (PyLong_Check(value.ptr())) return integer_literal(op, value);
  if (nb::isinstance<Dim>(value)) return from_size(to_dim(op, value));
  if (is_list(value) || is_text(value)) return from_lists(op, value, {});
  if (!is_foreign_array(value)) fail_on_type(op, "a tensor, an array or a real number", value);
  refuse_tensorflow(op, value, false);
  return from_user_array(owned(op, view_numpy(op, value), {}));
}

Tensor to_tensor_beside(std::string_view op, nb::handle value, const Tensor& other) {
  if (!is_list(value) || other.dtype() != DType::Float64) return to_tensor(op, value);
  const Tensor result = to_tensor(op, value);
  return is_weak(result) ? convert(asarray(op, value, DType::Float64), DType::Float64, true)
                         : result;
}

Tensor asarray(std::string_view op, nb::handle value, std::optional<DType> dtype) {
  const auto strong = [&](const Tensor& x) { return convert(x, dtype.value_or(x.dtype())); };
  if (const auto tensor = as_own_tensor(op, value)) return strong(*tensor);
  if (!dtype && nb::isinstance<Dim>(value)) return strong(size_as_number(to_dim(op, value)));
  if (is_list(value) || PyLong_Check(value.ptr())) return strong(from_lists(op, value, dtype));
  if (is_foreign_array(value)) {
    refuse_tensorflow(op, value, true);
    return Tensor(owned(op, view_numpy(op, value), dtype));
  }
  return strong(to_tensor(op, value));
}

Tensors to_tensors(std::string_view op, nb::handle values) {
  if (!is_sequence(values)) fail_on_type(op, "a sequence of tensors", values);
  Tensors tensors;
  for (const nb::handle value : values) tensors.push_back(to_tensor(op, value));
  return tensors;
}

Array exact_scalar(nb::handle number) {
  const auto scalar = [](auto value) {
    return Tensor::from(std::span<const decltype(value)>(&value, 1), {}).array();
  };
  if (PyBool_Check(number.ptr())) return scalar(number.ptr() == Py_True);
  return PyLong_Check(number.ptr()) ? scalar(to_integer("function", number))
                                    : scalar(nb::cast<double>(number));
}

std::optional<Variable> as_variable(nb::handle value) {
  check_watched_places();
  if (nb::isinstance<Variable>(value)) return nb::cast<Variable>(value);
  if (!nb::hasattr(value.type(), "__plait_variable__")) return std::nullopt;
  const nb::object result = value.attr("__plait_variable__")();
  if (!nb::isinstance<Variable>(result)) fail_on_type("__plait_variable__", "a Variable", result);
  return nb::cast<Variable>(result);
}

}  // namespace plait::python
