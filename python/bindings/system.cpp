// Binds the counters and the exceptions, and makes Python plait's host.
#include "plait/system.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "bindings.h"
#include "core/counters.h"
#include "core/host.h"
#include "core/size_scope.h"

namespace plait::python {
namespace {

bool is_library(std::string_view module) {
  const std::string_view package = module.substr(0, module.find('.'));
  return package == "plait" || package == "keras" || package == "keras_plait" ||
         package == "optree";
}

/// The first text that `describe` gives for a frame, from the innermost outwards.
template <class Describe>
std::string search_frames(const Describe& describe) {
  const nb::gil_scoped_acquire gil;
  nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  for (; frame.is_valid() && !frame.is_none(); frame = frame.attr("f_back")) {
    const nb::str module(frame.attr("f_globals").attr("get")("__name__"));
    if (const nb::object text = describe(frame, module.c_str())) return to_text("trace", text);
  }
  return "";
}

std::string user_location() {
  return search_frames([](nb::handle frame, std::string_view module) -> nb::object {
    if (is_library(module)) return {};
    return nb::str("{}:{}").format(frame.attr("f_code").attr("co_filename"),
                                   frame.attr("f_lineno"));
  });
}

std::string user_layer() {
  return search_frames([](nb::handle frame, std::string_view module) -> nb::object {
    if (module != "keras.src.layers.layer" ||
        !frame.attr("f_code").attr("co_name").equal(nb::str("__call__"))) {
      return {};
    }
    return frame.attr("f_locals")["self"].attr("name");
  });
}

void check_interrupt() {
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

/// An exception that is both Python's `builtin` and a ValueError, as it is in C++.
PyObject* value_error_like(nb::module_& module, const char* name, PyObject* builtin) {
  const nb::tuple bases = nb::make_tuple(nb::handle(builtin), nb::handle(PyExc_ValueError));
  PyObject* type = PyErr_NewException(fmt::format("plait._core.{}", name).c_str(), bases.ptr(), {});
  if (type == nullptr) throw nb::python_error();
  module.attr(name) = nb::handle(type);
  return type;
}

void bind_errors(nb::module_& module) {
  static PyObject* const overflow = value_error_like(module, "TooLargeError", PyExc_OverflowError);
  static PyObject* const by_zero = value_error_like(module, "ByZeroError", PyExc_ZeroDivisionError);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const OverflowError& error) {
      PyErr_SetString(overflow, error.what());
    } catch (const ZeroDivisionError& error) {
      PyErr_SetString(by_zero, error.what());
    } catch (const ValueError& error) {
      const SizeScope* scope = SizeScope::current();
      PyErr_SetString(
          PyExc_ValueError,
          (error.what() + (scope != nullptr ? scope->explain(error.what()) : "")).c_str());
    } catch (const TypeError& error) {
      PyErr_SetString(PyExc_TypeError, error.what());
    } catch (const IndexError& error) {
      PyErr_SetString(PyExc_IndexError, error.what());
    } catch (const FloatingPointError& error) {
      PyErr_SetString(PyExc_FloatingPointError, error.what());
    } catch (const MemoryError& error) {
      PyErr_SetString(PyExc_MemoryError, error.what());
    } catch (const NotImplementedError& error) {
      PyErr_SetString(PyExc_NotImplementedError, error.what());
    } catch (const InternalError& error) {
      PyErr_Format(PyExc_RuntimeError, "%s This is a bug in plait.", error.what());
    }
  });
}

}  // namespace

void bind_system(nb::module_& module) {
  host().user_location = user_location;
  host().user_layer = user_layer;
  host().check_interrupt = check_interrupt;
  bind_errors(module);

  nb::class_<Stats>(module, "Stats", "The process's counters at one moment.")
      .def_ro("traces", &Stats::traces)
      .def_ro("compiles", &Stats::compiles)
      .def_ro("live_bytes", &Stats::live_bytes)
      .def_ro("peak_bytes", &Stats::peak_bytes)
      .def("__repr__", [](const Stats& now) {
        return fmt::format("Stats(traces={}, compiles={}, live_bytes={}, peak_bytes={})",
                           now.traces, now.compiles, now.live_bytes, now.peak_bytes);
      });
  module.def("stats", stats, "Traces and compiles so far, and the bytes that plait holds.");
  module.def("reset_peak", reset_peak, "Starts `stats().peak_bytes` again from the live bytes.");
  module.def("thread_count", thread_count);
  module.def("simd_target", simd_target);
  module.def("version", version);
  module.def("variables_made", [] { return counters().variables.load(); });
  module.def("user_location", user_location);
}

}  // namespace plait::python
