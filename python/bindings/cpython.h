// Reads CPython's objects as fast as the build allows: through their fields, or through the
// stable ABI in a wheel that serves many versions of Python. Results are borrowed.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <optional>
#include <string_view>

namespace plait::python::cpython {

namespace nb = nanobind;

/// Of a list or a tuple.
inline Py_ssize_t length(PyObject* sequence) { return Py_SIZE(sequence); }

/// Of a `str`. Nothing if it has a lone surrogate.
inline std::optional<std::string_view> text(PyObject* string) {
  Py_ssize_t size = 0;
  const char* data = PyUnicode_AsUTF8AndSize(string, &size);
  if (data != nullptr) return std::string_view(data, size);
  PyErr_Clear();
  return std::nullopt;
}

struct SliceParts {
  nb::handle start, stop, step;
};

#ifdef Py_LIMITED_API

inline PyObject* item(PyObject* sequence, Py_ssize_t index) {
  return PyTuple_CheckExact(sequence) || !PyList_Check(sequence) ? PyTuple_GetItem(sequence, index)
                                                                 : PyList_GetItem(sequence, index);
}
inline Py_ssize_t entry_count(PyObject* dict) { return PyDict_Size(dict); }
inline double real(PyObject* number) { return PyFloat_AsDouble(number); }

inline SliceParts parts_of(nb::handle slice) {
  // The slice keeps each alive.
  return {nb::getattr(slice, "start").ptr(), nb::getattr(slice, "stop").ptr(),
          nb::getattr(slice, "step").ptr()};
}

inline PyObject* target_of(PyObject* reference) {
  PyObject* target = PyObject_CallNoArgs(reference);
  Py_XDECREF(target);
  return target == Py_None ? nullptr : target;
}

inline uint64_t version_of(PyObject* /*holder*/) { return 0; }

/// The true `__mro__`, which a metaclass may hide behind one of its own.
inline nb::object bases_of(PyObject* type) {
  static PyObject* const kField =
      nb::object(nb::handle(reinterpret_cast<PyObject*>(&PyType_Type)).attr("__dict__")["__mro__"])
          .ptr();
  static const auto kGet =
      reinterpret_cast<descrgetfunc>(PyType_GetSlot(Py_TYPE(kField), Py_tp_descr_get));
  return nb::steal(kGet(kField, type, nullptr));
}

inline PyObject* inherited(PyObject* type, PyObject* name) {
  for (const nb::handle base : nb::borrow<nb::tuple>(bases_of(type))) {
    if (PyType_GetFlags(reinterpret_cast<PyTypeObject*>(base.ptr())) & Py_TPFLAGS_HEAPTYPE) {
      const nb::object entries = nb::steal(PyObject_GenericGetDict(base.ptr(), nullptr));
      if (PyObject* found = PyDict_GetItem(entries.ptr(), name)) return found;
    } else if (const nb::object entries = base.attr("__dict__");
               PySequence_Contains(entries.ptr(), name) == 1) {
      // A built-in class keeps its entries in the interpreter, where only this view reaches them.
      return nb::object(entries[nb::handle(name)]).ptr();
    }
  }
  return nullptr;
}

#else

/// Of a list or a tuple that has it.
inline PyObject* item(PyObject* sequence, Py_ssize_t index) {
  return PySequence_Fast_GET_ITEM(sequence, index);
}
inline Py_ssize_t entry_count(PyObject* dict) { return PyDict_GET_SIZE(dict); }
/// Of a `float`.
inline double real(PyObject* number) { return PyFloat_AS_DOUBLE(number); }

inline SliceParts parts_of(nb::handle slice) {
  const auto* parts = reinterpret_cast<PySliceObject*>(slice.ptr());
  return {parts->start, parts->stop, parts->step};
}

/// Of a weak reference. Null once it has gone.
inline PyObject* target_of(PyObject* reference) {
#if PY_VERSION_HEX < 0x030D0000
  PyObject* target = PyWeakref_GET_OBJECT(reference);
  return target == Py_None ? nullptr : target;
#else
  PyObject* target = nullptr;
  PyWeakref_GetRef(reference, &target);
  Py_XDECREF(target);
  return target;
#endif
}

/// A number that changes whenever the dict or class does. 0 where Python shows none.
inline uint64_t version_of(PyObject* holder) {
  if (PyType_Check(holder)) return reinterpret_cast<PyTypeObject*>(holder)->tp_version_tag;
#if PY_VERSION_HEX < 0x030C0000
  return reinterpret_cast<PyDictObject*>(holder)->ma_version_tag;
#else
  return 0;
#endif
}

/// The entry of a class or of its bases, with no descriptor run. Null if there is none.
inline PyObject* inherited(PyObject* type, PyObject* name) {
  return _PyType_Lookup(reinterpret_cast<PyTypeObject*>(type), name);
}

#endif

}  // namespace plait::python::cpython
