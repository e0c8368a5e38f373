#include "convert/tf_dialect.h"

#include "convert/numpy.h"
#include "cpython.h"
#include "trace/trace.h"

namespace plait::python {
namespace tf_dialect {
namespace {

struct Dialect {
  nb::object module;
  nb::object shape_type;
  /// From NumPy's dtypes to TensorFlow's.
  nb::dict dtypes;
  /// Gives the array of a scalar or of strings the methods of TensorFlow's.
  nb::object dress_array;
  /// From Python's classes of errors to their subclasses.
  nb::dict errors;
};

/// Never freed, because its destructor would run after the interpreter has gone.
const Dialect* dialect = nullptr;

std::string_view module_name(PyObject* globals) {
  static PyObject* const kName = PyUnicode_InternFromString("__name__");
  PyObject* name = globals != nullptr ? PyDict_GetItem(globals, kName) : nullptr;
  return name != nullptr && PyUnicode_Check(name) ? cpython::text(name).value_or("") : "";
}

bool is_own_package(std::string_view module) {
  const std::string_view package = module.substr(0, module.find('.'));
  return package == "plait" || package == "keras" || package == "keras_plait" ||
         package == "keras_hub";
}

/// Whether it only passes on an operator or an attribute of the code that called it.
bool acts_for_caller(std::string_view module) { return module == "plait.tf._forwarding"; }

bool imports_tf(PyObject* globals) {
  static PyObject* const kAlias = PyUnicode_InternFromString("tf");
  return globals != nullptr && PyDict_GetItem(globals, kAlias) == dialect->module.ptr();
}

/// Whether the running frame imports it, or one that is reached through those that `passes`.
template <class Passes>
bool reaches_import(const Passes& passes) {
  PyObject* innermost = PyEval_GetGlobals();
  if (imports_tf(innermost)) return true;
  if (!passes(module_name(innermost))) return false;
  nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  for (; frame.is_valid() && !frame.is_none(); frame = frame.attr("f_back")) {
    const nb::object globals = frame.attr("f_globals");
    if (imports_tf(globals.ptr())) return true;
    if (!passes(module_name(globals.ptr()))) break;
  }
  return false;
}

int get_bytes_buffer(PyObject* self, Py_buffer* view, int flags) {
  const nb::object bytes = nb::steal(PyObject_CallMethod(self, "__bytes__", nullptr));
  return bytes.is_valid() ? PyObject_GetBuffer(bytes.ptr(), view, flags) : -1;
}

nb::object with_bytes_buffer(nb::handle base) {
  static PyType_Slot slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(get_bytes_buffer)}, {}};
  static PyType_Spec spec = {"plait._core.BytesBuffer", 0, 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  nb::object type = nb::steal(PyType_FromSpecWithBases(&spec, base.ptr()));
  if (!type.is_valid()) throw nb::python_error();
  return type;
}

}  // namespace
}  // namespace tf_dialect

bool caller_imports_tf() {
  using namespace tf_dialect;
  return dialect != nullptr && reaches_import(acts_for_caller);
}

nb::object dtype_for_caller(DType dtype) {
  nb::object plain = to_python(dtype);
  return caller_imports_tf() ? nb::object(tf_dialect::dialect->dtypes[plain]) : plain;
}

nb::tuple shape_for_caller(const Shape& shape) {
  using namespace tf_dialect;
  if (!caller_imports_tf()) return to_python(shape);
  // The sizes need none of the checks in the class's own `__new__`.
  static const auto kNewTuple = reinterpret_cast<newfunc>(PyType_GetSlot(&PyTuple_Type, Py_tp_new));
  auto* type = reinterpret_cast<PyTypeObject*>(dialect->shape_type.ptr());
  auto result =
      nb::steal<nb::tuple>(kNewTuple(type, nb::make_tuple(to_python(shape)).ptr(), nullptr));
  if (!result.is_valid()) throw nb::python_error();
  return result;
}

nb::object numpy_for_caller(const Tensor& x) {
  using namespace tf_dialect;
  if (dialect == nullptr) return to_numpy(x.array());
  if (!x.is_concrete() && context().trace == nullptr && caller_imports_tf()) {
    // TensorFlow's symbolic tensors lack the method, so that is what scripts catch.
    PyErr_SetString(error_for_callers(PyExc_AttributeError),
                    "numpy: this tensor was made in a traced function, and cannot be used outside "
                    "it. Return it from the function.");
    throw nb::python_error();
  }
  nb::object array = to_numpy(x.array());
  if (x.rank() > 0 && x.dtype() != DType::String) return array;
  return caller_imports_tf() ? dialect->dress_array(array) : array;
}

PyObject* error_for_callers(PyObject* type) {
  using namespace tf_dialect;
  PyObject* subclass = dialect != nullptr ? PyDict_GetItem(dialect->errors.ptr(), type) : nullptr;
  const auto any = [](std::string_view /*module*/) { return true; };
  return subclass != nullptr && reaches_import(any) ? subclass : type;
}

void bind_tf_dialect(nb::module_& module) {
  using namespace tf_dialect;
  module.def(
      "set_tf_dialect",
      [](nb::object tf, nb::type_object shape_type, nb::dict dtypes, nb::object dress_array,
         nb::dict errors) {
        if (!PyType_IsSubtype(reinterpret_cast<PyTypeObject*>(shape_type.ptr()), &PyTuple_Type)) {
          fail<TypeError>("set_tf_dialect: a shape must be a tuple.");
        }
        dialect = new Dialect{std::move(tf), std::move(shape_type), std::move(dtypes),
                              std::move(dress_array), std::move(errors)};
      },
      "module"_a, "shape_type"_a, "dtypes"_a, "dress_array"_a, "errors"_a);
  module.def("with_bytes_buffer", with_bytes_buffer, "base"_a,
             "A subclass of `base` whose objects pass for their `__bytes__` where bytes are read.");
  module.def("caller_imports_tf", caller_imports_tf);
  module.def(
      "error_for_user", [](nb::handle type) { return nb::borrow(error_for_callers(type.ptr())); },
      "kind"_a, nb::sig("def error_for_user(kind: type[BaseException]) -> type[BaseException]"),
      "That class of errors, or its subclass in `tf.errors` if a caller imports `tf`.");
  module.def(
      "numpy_for_user",
      [](nb::object array) {
        const bool is_for_tf = dialect != nullptr && reaches_import(is_own_package);
        return is_for_tf ? dialect->dress_array(array) : array;
      },
      "array"_a, "A tensor's array, as `numpy()` would give it to the code that called plait.");
}

}  // namespace plait::python
