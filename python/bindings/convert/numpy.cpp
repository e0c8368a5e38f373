#include "convert/numpy.h"

#include <cstring>
#include <functional>
#include <numeric>

#include "core/fail.h"
#include "core/strides.h"
#include "gil.h"
#include "runtime/evaluate.h"

namespace plait::python {
namespace {

/// Lets any bytes pass through a `str` and back.
constexpr const char* kLossless = "surrogateescape";

NumPy* import_numpy() {
  const nb::module_ np = nb::module_::import_("numpy");
  nb::module_::import_("ml_dtypes");  // It teaches NumPy the name "bfloat16".
  auto* result =
      new NumPy{np.attr("asarray"), np.attr("array"),   np.attr("empty"),  np.attr("dtype"),
                np.attr("ndarray"), np.attr("generic"), np.attr("integer")};
  for (int i = 0; i < kDTypeCount; ++i) {
    const auto dtype = static_cast<DType>(i);
    const std::string name(dtype == DType::String ? "object" : name_of(dtype));
    result->dtypes[i] = result->dtype(name.c_str());
  }
  return result;
}

std::optional<DType> find_native(nb::handle dtype) {
  for (int i = 0; i < kDTypeCount; ++i) {
    if (dtype.is(numpy().dtypes[i])) return static_cast<DType>(i);
  }
  return std::nullopt;
}

/// It asks for no format, since bfloat16 has none.
class Buffer {
 public:
  Buffer(nb::handle array, int flags) {
    if (PyObject_GetBuffer(array.ptr(), &view_, flags) != 0) throw nb::python_error();
  }
  ~Buffer() {
    const WithGil gil;
    PyBuffer_Release(&view_);
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  const Py_buffer* operator->() const { return &view_; }

 private:
  Py_buffer view_;
};

Array copy_strings(std::string_view op, nb::handle array) {
  std::vector<std::string> strings;
  for (const nb::handle text : array.attr("ravel")().attr("tolist")()) {
    strings.push_back(to_bytes(op, text));
  }
  return Array::from_strings(to_integers(op, array.attr("shape")), std::move(strings));
}

/// Nothing if the elements are not aligned.
std::optional<Array> borrow(nb::handle array, DType dtype) {
  const auto owner = std::make_shared<const Buffer>(array, PyBUF_STRIDES);
  const Buffer& buffer = *owner;
  const int64_t width = size_of(dtype);
  Layout layout{dtype};
  for (int axis = 0; axis < buffer->ndim; ++axis) {
    if (buffer->strides[axis] % width != 0) return std::nullopt;
    layout.sizes.push_back(buffer->shape[axis]);
    layout.strides.push_back(buffer->strides[axis] / width);
  }
  if (reinterpret_cast<uintptr_t>(buffer->buf) % width != 0) return std::nullopt;
  return Array::borrow(buffer->buf, layout, owner);
}

/// NumPy takes any byte but 0 for True, as in a mask that Pillow read. Kernels need 0 and 1.
Array with_plain_bools(const Array& bytes, Array bools) {
  const Layout distinct = without_repeats(bytes.layout());
  if (distinct.is_contiguous()) {
    const auto* first = bytes.data_as<uint8_t>();
    if (std::reduce(first, first + distinct.count(), uint8_t{0}, std::bit_or<uint8_t>()) <= 1) {
      return bools;
    }
  }
  return runtime::copy_as(bytes, DType::Bool);
}

bool has_type(nb::handle value, nb::handle type) {
  return PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr())) != 0;
}

}  // namespace

const NumPy& numpy() {
  // Never freed, because its destructor would run after the interpreter has gone.
  static const NumPy* const instance = import_numpy();
  return *instance;
}

bool is_numpy(nb::handle value) {
  return has_type(value, numpy().ndarray) || has_type(value, numpy().generic);
}

DType to_dtype(std::string_view op, nb::handle value) {
  if (const auto dtype = find_native(value)) return *dtype;
  if (value.is(nb::handle(&PyFloat_Type))) return DType::Float32;
  if (value.is(nb::handle(&PyLong_Type))) return DType::Int32;
  if (value.is_none()) fail_on_type(op, "a dtype", value);
  if (nb::isinstance<nb::str>(value) && value.equal(nb::str("string"))) return DType::String;
  nb::object dtype;
  try {
    dtype = numpy().dtype(value);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    fail<TypeError>("{}: {} is not a dtype.", op, nb::repr(value).c_str());
  }
  if (const auto native = find_native(dtype)) return *native;
  const char kind = nb::str(dtype.attr("kind")).c_str()[0];
  if (std::string_view("USTO").find(kind) != std::string_view::npos) return DType::String;
  const nb::str name(dtype.attr("name"));
  for (int i = 0; i < kDTypeCount; ++i) {
    if (name_of(static_cast<DType>(i)) == name.c_str()) return static_cast<DType>(i);
  }
  fail<TypeError>("{}: plait does not support the dtype {}.", op, name.c_str());
}

Array view_numpy(std::string_view op, nb::handle value) {
  // An array made of a `numpy.bytes_` would lose the zeros at its end.
  if (PyBytes_Check(value.ptr())) return Array::from_strings({}, {to_bytes(op, value)});
  const nb::object array =
      value.type().is(numpy().ndarray) ? nb::borrow(value) : numpy().asarray(value);
  static PyObject* const kDtype = PyUnicode_InternFromString("dtype");
  const nb::object given = nb::getattr(array, kDtype);
  const DType dtype = to_dtype(op, given);
  if (dtype == DType::String) return copy_strings(op, array);
  if (dtype == DType::Bool) {
    return with_plain_bools(borrow(array, DType::UInt8).value(), borrow(array, dtype).value());
  }
  if (given.is(to_python(dtype)) || nb::cast<bool>(given.attr("isnative"))) {
    if (auto view = borrow(array, dtype)) return *std::move(view);
  }
  return borrow(numpy().array(array, to_python(dtype)), dtype).value();
}

Array fetch_without_gil(const Array& array) {
  if (array.device() == Device::Cpu) return array;
  const WithoutGil release;
  return runtime::fetch(array);
}

nb::object to_numpy(const Array& array) {
  const Array dense = runtime::contiguous(fetch_without_gil(array));
  const nb::tuple shape = to_python(to_shape(array.sizes()));
  if (array.dtype() == DType::String) {
    nb::list strings;
    for (int64_t i = 0; i < dense.layout().count(); ++i) {
      const std::string& text = *dense.data_as<const std::string*>()[i];
      strings.append(nb::bytes(text.data(), text.size()).attr("decode")("utf-8", kLossless));
    }
    return numpy().array(strings, to_python(DType::String)).attr("reshape")(shape);
  }
  nb::object result = numpy().empty(shape, to_python(array.dtype()));
  if (const int64_t bytes = dense.layout().bytes(); bytes > 0) {
    std::memcpy(Buffer(result, PyBUF_WRITABLE)->buf, dense.data(), bytes);
  }
  return result;
}

std::string to_bytes(std::string_view op, nb::handle text) {
  if (nb::isinstance<nb::str>(text)) return to_bytes(op, text.attr("encode")("utf-8", kLossless));
  if (!nb::isinstance<nb::bytes>(text)) fail_on_type(op, "only strings among objects", text);
  const auto bytes = nb::borrow<nb::bytes>(text);
  return {bytes.c_str(), bytes.size()};
}

}  // namespace plait::python
