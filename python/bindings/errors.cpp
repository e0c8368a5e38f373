#include "errors.h"

#include <cerrno>
#include <filesystem>

#include "convert/tf_dialect.h"
#include "core/sizes/size_scope.h"
#include "core/tracing_error.h"

namespace plait::python {
namespace {

/// An exception that is both Python's `builtin` and a ValueError, as it is in C++.
PyObject* value_error_like(nb::module_& module, const char* name, PyObject* builtin) {
  const nb::tuple bases = nb::make_tuple(nb::handle(builtin), nb::handle(PyExc_ValueError));
  PyObject* type = PyErr_NewException(fmt::format("plait._core.{}", name).c_str(), bases.ptr(), {});
  if (type == nullptr) throw nb::python_error();
  module.attr(name) = nb::handle(type);
  return type;
}

void set_error(PyObject* type, std::string_view message) {
  PyErr_SetObject(error_for_callers(type), lenient_text(message).ptr());
}

}  // namespace

nb::str lenient_text(std::string_view text) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

void bind_errors(nb::module_& module) {
  static PyObject* const overflow = value_error_like(module, "TooLargeError", PyExc_OverflowError);
  static PyObject* const by_zero = value_error_like(module, "ByZeroError", PyExc_ZeroDivisionError);
  static PyObject* const on_device = PyErr_NewExceptionWithDoc(
      "plait.DeviceError", "A device cannot be used, or has failed.", PyExc_RuntimeError, nullptr);
  module.attr("DeviceError") = nb::handle(on_device);
  static PyObject* const in_trace = PyErr_NewExceptionWithDoc(
      "plait._core.TracingError", "Eager code may do this, and traced code cannot.",
      PyExc_TypeError, nullptr);
  module.attr("TracingError") = nb::handle(in_trace);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const OverflowError& error) {
      set_error(overflow, error.what());
    } catch (const ZeroDivisionError& error) {
      set_error(by_zero, error.what());
    } catch (const ValueError& error) {
      const SizeScope* scope = SizeScope::current();
      set_error(PyExc_ValueError,
                error.what() + (scope != nullptr ? scope->explain(error.what()) : ""));
    } catch (const TracingError& error) {
      set_error(in_trace, error.what());
    } catch (const TypeError& error) {
      set_error(PyExc_TypeError, error.what());
    } catch (const IndexError& error) {
      set_error(PyExc_IndexError, error.what());
    } catch (const FloatingPointError& error) {
      set_error(PyExc_FloatingPointError, error.what());
    } catch (const MemoryError& error) {
      set_error(PyExc_MemoryError, error.what());
    } catch (const NotImplementedError& error) {
      set_error(PyExc_NotImplementedError, error.what());
    } catch (const DeviceError& error) {
      set_error(on_device, error.what());
    } catch (const InternalError& error) {
      set_error(PyExc_RuntimeError, fmt::format("{} This is a bug in plait.", error.what()));
    } catch (const Error& error) {
      set_error(PyExc_RuntimeError, error.what());
    } catch (const std::filesystem::filesystem_error& error) {
      const int code = error.code().value();
      PyObject* type = code == ENOENT ? error_for_callers(PyExc_FileNotFoundError) : PyExc_OSError;
      errno = code;
      PyErr_SetFromErrnoWithFilename(type, error.path1().c_str());
    }
  });
}

}  // namespace plait::python
