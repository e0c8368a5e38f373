// Binds the counters, and makes Python plait's host.
#include "plait/system.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "bindings.h"
#include "core/counters.h"
#include "core/host.h"
#include "gil.h"

namespace plait::python {
namespace {

bool is_library(std::string_view module) {
  const std::string_view package = module.substr(0, module.find('.'));
  return package == "plait" || package == "keras" || package == "keras_plait" ||
         package == "optree";
}

/// The line of the innermost frame that is not a library's.
std::string user_location() {
  const WithGil gil;
  nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  for (; frame.is_valid() && !frame.is_none(); frame = frame.attr("f_back")) {
    const nb::str module(frame.attr("f_globals").attr("get")("__name__"));
    if (is_library(module.c_str())) continue;
    return to_text("trace", nb::str("{}:{}").format(frame.attr("f_code").attr("co_filename"),
                                                    frame.attr("f_lineno")));
  }
  return "";
}

void check_interrupt() {
  const WithGil gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

}  // namespace

void bind_system(nb::module_& module) {
  host().user_location = user_location;
  host().check_interrupt = check_interrupt;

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
  def(
      module, "reset_peak",
      [](std::optional<Device> device) { device ? reset_device_peak(*device) : reset_peak(); },
      "device"_a = nb::none(),
      "Starts `peak_bytes` again from the live bytes, on one device or on all.");
  module.def("thread_count", thread_count);
  module.def("simd_target", simd_target);
  module.def("version", version);
  module.def("variables_made", [] { return counters().variables.load(); });
  module.def("user_location", user_location);
}

}  // namespace plait::python
