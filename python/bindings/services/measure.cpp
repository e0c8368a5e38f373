// Binds the recorder, the timer and the journal. `plait/_measure` makes reports of what they give.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>

#include "bindings.h"
#include "convert/numpy.h"
#include "core/memory_watch.h"
#include "gil.h"
#include "profile/timing.h"
#include "runtime/record/probes.h"
#include "trace/journal.h"
#include "trace/origin.h"
#include "trace/tensor_data.h"
#include "trace/traced_function.h"

namespace plait::python {
namespace {

using Report = TracedFunction::Report;
using runtime::Phase;
using runtime::Recorder;
using runtime::Site;

void bind_reports(nb::module_& module) {
  using namespace compile;
  nb::class_<ir::Origin>(module, "Origin")
      .def_ro("location", &ir::Origin::location)
      .def_ro("layer", &ir::Origin::layer);
  nb::class_<Amount>(module, "Amount")
      .def_ro("operations", &Amount::operations)
      .def_ro("flops", &Amount::flops);
  nb::class_<Crossing>(module, "Crossing")
      .def_ro("op", &Crossing::op)
      .def_ro("origin", &Crossing::origin)
      .def_ro("first", &Crossing::first)
      .def_ro("second", &Crossing::second)
      .def_ro("result", &Crossing::result);
  nb::class_<DenseUpdate>(module, "DenseUpdate")
      .def_ro("origin", &DenseUpdate::origin)
      .def_ro("rows", &DenseUpdate::rows)
      .def_ro("rows_used", &DenseUpdate::rows_used)
      .def_ro("cause", &DenseUpdate::cause);
  nb::class_<Review>(module, "Review")
      .def_ro("kept", &Review::kept)
      .def_ro("dropped", &Review::dropped)
      .def_ro("folded", &Review::folded)
      .def_ro("is_constant", &Review::is_constant)
      .def_ro("crossings", &Review::crossings)
      .def_ro("dense_updates", &Review::dense_updates)
      .def_ro("constant_bytes", &Review::constant_bytes)
      .def_ro("host_nodes", &Review::host_nodes)
      .def_ro("transfers", &Review::transfers)
      .def_ro("host_scalars", &Review::host_scalars);
  nb::class_<Report>(module, "TraceReport")
      .def_ro("name", &Report::name)
      .def_ro("started", &Report::started)
      .def_ro("trace_seconds", &Report::trace_seconds)
      .def_ro("compile_seconds", &Report::compile_seconds)
      .def_ro("review", &Report::review)
      .def_prop_ro("device", [](const Report& self) { return to_string(self.device); });
  nb::class_<Memory>(module, "Memory")
      .def_ro("weights", &Memory::weights)
      .def_ro("optimizer_state", &Memory::optimizer_state)
      .def_ro("inputs", &Memory::inputs)
      .def_ro("outputs", &Memory::outputs)
      .def_ro("temporaries", &Memory::temporaries)
      .def_prop_ro("device", [](const Memory& self) { return to_string(self.device); })
      .def_ro("host", &Memory::host);
}

nb::list describe_sites(const std::vector<Site>& sites) {
  constexpr const char* kKinds[] = {"function", "loop", "control flow", "kernel"};
  nb::list list;
  for (const Site& site : sites) {
    const auto* report = std::any_cast<Report>(&site.details);
    list.append(nb::make_tuple(site.parent, kKinds[static_cast<int>(site.kind)], site.name,
                               site.origin.layer, site.origin.location, site.runs, site.seconds,
                               site.work.flops, site.work.bytes,
                               nb::cast(report, nb::rv_policy::copy)));
  }
  return list;
}

/// The fields of `plait._measure.recording.Recording`.
nb::tuple stop(Recorder& recorder) {
  const runtime::Recording all = recorder.stop();
  nb::list spans;
  for (const auto& [site, start, seconds, bytes, thread] : all.spans) {
    spans.append(nb::make_tuple(site, start, seconds, bytes, thread));
  }
  nb::list phases;
  for (const auto& [phase, start, seconds] : all.phase_spans) {
    phases.append(nb::make_tuple(static_cast<int>(phase), start, seconds));
  }
  return nb::make_tuple(all.started, all.seconds, describe_sites(all.sites), spans, phases,
                        std::vector(all.phase_seconds.begin(), all.phase_seconds.end()),
                        all.is_cut_short);
}

/// A context manager that can be entered any number of times, and costs little.
template <class Class, class Enter, class Exit>
void def_context(Class& type, Enter enter, Exit exit) {
  using Self = typename Class::Type;
  type.def("__enter__", enter)
      .def(
          "__exit__", [exit](const Self& /*self*/, nb::handle, nb::handle, nb::handle) { exit(); },
          nb::arg().none(), nb::arg().none(), nb::arg().none(),
          nb::sig("def __exit__(self, *error: object) -> None"));
}

void bind_recorder(nb::module_& module) {
  nb::class_<Recorder>(module, "Recorder")
      .def_static("start", Recorder::start)
      .def_static("is_on", Recorder::is_on)
      .def("stop", stop, nb::sig("def stop(self) -> tuple[typing.Any, ...]"));

  struct InPhase {
    Phase phase;
  };
  nb::class_<InPhase> phase(module, "Phase", "Time under it belongs to one part of the split.");
  phase.def("__init__", [](InPhase* self, int index) {
    if (index < 0 || index >= runtime::kPhaseCount) fail("there is no phase {}.", index);
    new (self) InPhase{static_cast<Phase>(index)};
  });
  def_context(
      phase,
      [](const InPhase& self) {
        if (const auto recorder = Recorder::current()) recorder->enter(self.phase);
      },
      [] {
        if (const auto recorder = Recorder::current()) recorder->leave();
      });

  phase.def(
      "call",
      [](const InPhase& self, nb::handle function, const nb::args& arguments,
         const nb::kwargs& keywords) {
        const auto recorder = Recorder::current();
        if (recorder) recorder->enter(self.phase);
        const nb::object result =
            nb::steal(PyObject_Call(function.ptr(), arguments.ptr(), keywords.ptr()));
        if (recorder) recorder->leave();
        if (!result.is_valid()) throw nb::python_error();
        return nb::borrow<nb::any>(result);
      },
      nb::sig("def call(self, function: typing.Any, /, *arguments: object, "
              "**keywords: object) -> typing.Any"),
      "Calls `function` under it, at less cost than `with`.");

  using Default = Opened<runtime::DefaultPhase>;
  nb::class_<Default> step(module, "in_step", "Time under it is the step's, unless it is taken.");
  Default::def_exit(
      step.def(nb::init<>()).def("__enter__", [](Default& self) { self.enter(Phase::Step); }));

  module.def("wants_origins", wants_origins, "Whether `in_layer` would make a difference.");
  struct InLayer {
    std::string name;
  };
  nb::class_<InLayer> layer(module, "in_layer", "Ops made under it belong to this layer.");
  layer.def("__init__", [](InLayer* self, const nb::str& name) {
    // A name may hold what UTF-8 cannot.
    const nb::bytes text(name.attr("encode")("utf-8", "replace"));
    new (self) InLayer{{text.c_str(), text.size()}};
  });
  def_context(
      layer, [](const InLayer& self) { enter_layer(self.name); }, leave_layer);

  using Exact = Opened<runtime::OpTimer::Exact>;
  nb::class_<Exact> exact(module, "every_op_timed");
  Exact::def_exit(exact.def(nb::init<>()).def("__enter__", [](Exact& self) { self.enter(); }));
  module.def("now", runtime::now);
}

std::vector<profile::Timings> time_calls(nb::handle callables, double most_seconds,
                                         std::optional<int64_t> warmup,
                                         std::optional<int64_t> repeats) {
  std::vector<std::function<void()>> calls;
  for (const nb::handle callable : callables) calls.emplace_back([callable] { callable(); });
  return profile::time_interleaved(calls, {most_seconds, warmup, repeats});
}

void bind_timing(nb::module_& module) {
  using namespace profile;
  nb::class_<Timings>(module, "Timings")
      .def_ro("warmup", &Timings::warmup)
      .def_ro("rounds", &Timings::rounds)
      .def_ro("traces", &Timings::traces)
      .def_prop_ro("repeats", [](const Timings& self) { return self.seconds.size(); })
      .def("quantile",
           [](const Timings& self, double part) { return quantile(self.seconds, part); });
  def(module, "time_interleaved", time_calls, "calls"_a, "most_seconds"_a, "warmup"_a, "repeats"_a);
  module.def("estimate_median", [](const std::vector<double>& samples) {
    const Estimate estimate = estimate_median(samples);
    return std::vector{estimate.median, estimate.low, estimate.high};
  });
  module.def("peak_flops", peak_flops, nb::call_guard<WithoutGil>());
}

template <class Scope>
Scope& inside(Opened<Scope>& opened) {
  if (!opened.scope) fail("this context is not open.");
  return *opened.scope;
}

void bind_memory(nb::module_& module) {
  using Watch = Opened<MemoryWatch>;
  nb::class_<Watch> watch(module, "MemoryWatch");
  watch.def("note_input", [](Watch& self, Raw<nb::handle> value) {
    constexpr std::string_view kOp = "bench";
    inside(self).note_input(is_numpy(value.value) ? view_numpy(kOp, value.value)
                                                  : to_tensor(kOp, value.value).array());
  });
  watch.def("input_bytes", [](Watch& self, const std::string& device) {
    return inside(self).input_bytes(device_from_name(device));
  });
  Watch::def_exit(watch.def(nb::init<>())
                      .def("__enter__", [](Watch& self) { self.enter(); })
                      .def("most_added",
                           [](Watch& self, const std::string& device) {
                             return inside(self).most_added(device_from_name(device));
                           })
                      .def("still_added", [](Watch& self, const std::string& device) {
                        return inside(self).still_added(device_from_name(device));
                      }));

  module.def("is_stateful", [](const Tensor& x) { return x.data().is_stateful; });

  using Open = Opened<Journal>;
  nb::class_<Open> journal(module, "Journal");
  Open::def_exit(journal.def(nb::init<>())
                     .def("__enter__", [](Open& self) { self.enter(); })
                     .def("restore", [](Open& self) { inside(self).restore(); })
                     .def("take_used",
                          [](Open& self, const std::string& device) {
                            return inside(self).take_used(device_from_name(device));
                          })
                     .def("seconds", [](Open& self) { return inside(self).seconds(); }));
}

}  // namespace

void bind_measure(nb::module_& module) {
  bind_reports(module);
  bind_recorder(module);
  bind_timing(module);
  bind_memory(module);
}

}  // namespace plait::python
