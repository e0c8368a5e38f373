// Binds tracing on flat lists of tensors. `plait/_trace/function.py` adds the nests.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "bindings.h"
#include "convert/numpy.h"
#include "tracing/plain_arguments.h"

#include "gil.h"
#include "trace/journal.h"
#include "trace/slices.h"
#include "trace/tensor_data.h"
#include "trace/trace.h"
#include "trace/trace_cache.h"

namespace plait::python {
namespace {

void construct_cache(TraceCache* self, std::string name, Raw<nb::handle> signature,
                     bool jit_compile, bool share_leading_axis, Raw<nb::handle> symbolic_axes,
                     const CompileOptions& compile, const TraceCache* sibling) {
  FunctionOptions options{std::move(name), {}, jit_compile, share_leading_axis, {}, compile};
  if (!signature.value.is_none()) options.input_signature = to_specs(options.name, signature.value);
  for (const nb::handle axes : symbolic_axes.value) {
    options.symbolic_axes.push_back(to_integers(options.name, axes));
  }
  new (self) TraceCache(std::move(options), sibling);
}

constexpr std::string_view kFunction = "function";

const nb::object& note_of(const std::any& note) { return *std::any_cast<nb::object>(&note); }

/// A note's `supply(numbers, sizes)` gives None if its trace is stale, True if it has nothing to
/// add, or the supplied sizes and the supplied 64-bit scalars.
TracedFunction::Supplier supplier_for(nb::handle numbers) {
  return [numbers](const std::any& note,
                   const Bindings& sizes) -> std::optional<TracedFunction::Supply> {
    static PyObject* const name = PyUnicode_InternFromString("supply");
    const nb::object method = nb::getattr(note_of(note), name);
    const nb::object known = nb::cast(sizes);
    const SleepIfAbandoned guard;
    const nb::object given = method(numbers, known);
    if (given.is_none()) return std::nullopt;
    TracedFunction::Supply supply;
    if (given.ptr() == Py_True) return supply;
    for (const nb::handle size : given[0]) supply.sizes.push_back(nb::cast<int64_t>(size));
    for (const nb::handle number : given[1]) supply.inputs.push_back(exact_scalar(number));
    return supply;
  };
}

using Outcome = std::pair<Tensors, nb::any>;

Outcome run(TraceCache::Call call) {
  // The trace holds a Python object, so it must be let go with the GIL held.
  const auto function = call.function;
  Tensors results;
  {
    const WithoutGil release;
    results = std::move(call).run();
  }
  return {std::move(results), nb::borrow<nb::any>(note_of(function->note()))};
}

std::optional<Outcome> call_if_traced(const TraceCache& cache, const nb::list& values,
                                      Raw<nb::handle> numbers) {
  auto found = cache.find(to_arguments(values), supplier_for(numbers.value));
  if (!found) return std::nullopt;
  return run(*std::move(found));
}

/// `caches` has a TraceCache for some keys of plain arguments.
std::optional<TraceCache::Call> find_plain(const nb::dict& caches, const PlainArguments& plain) {
  // Owned, since a note's `supply` lets other threads run.
  const nb::object cache = nb::borrow(PyDict_GetItem(caches.ptr(), plain.key.ptr()));
  if (!cache.is_valid()) return std::nullopt;
  return nb::cast<const TraceCache&>(cache).find(to_arguments(plain.tensors),
                                                 supplier_for(plain.numbers));
}

nb::object call_plain(const nb::dict& caches, const nb::tuple& args, const nb::dict& kwargs) {
  const auto plain = sort_plain(args, kwargs);
  if (!plain) return nb::none();
  auto found = find_plain(caches, *plain);
  if (!found) return plain->key;
  return nb::cast(run(*std::move(found)));
}

std::optional<std::pair<Outcome, int64_t>> call_on_slices(const nb::dict& caches,
                                                          const nb::tuple& first,
                                                          const nb::tuple& whole, nb::list failed) {
  const auto slices = sort_plain(first, {});
  const auto wholes = sort_plain(whole, {});
  if (!slices || !wholes || TraceCache::must_inline()) return std::nullopt;
  auto found = find_plain(caches, *slices);
  if (!found) return std::nullopt;
  const auto function = found->function;
  const Tensors arrays = to_arguments(wholes->tensors);
  SlicesRun done;
  try {
    const WithoutGil release;
    run_on_slices(*std::move(found), arrays, done);
  } catch (const std::exception&) {
    failed.append(done.calls);
    throw;
  }
  return {{{std::move(done.results), nb::borrow<nb::any>(note_of(function->note()))}, done.calls}};
}

/// `body` gives a list of tensors, a note, and the sizes that the note supplies.
TraceCache::Call make_trace(TraceCache& cache, const nb::list& values, Raw<nb::handle> numbers,
                            Raw<nb::handle> body) {
  const auto traced_body = [body](const Tensors& traced) {
    const nb::object result = body.value(traced);
    return TracedFunction::Result{to_tensors(kFunction, result[0]), nb::object(result[1]),
                                  nb::cast<Shape>(result[2])};
  };
  return cache.trace(to_arguments(values), traced_body, supplier_for(numbers.value));
}

/// Why the newest trace is not right for these arguments; "" if its note is what refuses them.
std::string mismatch(const TraceCache& cache, const nb::list& values, Raw<nb::handle> numbers) {
  const auto traces = cache.traces();
  return traces->empty()
             ? ""
             : traces->back()->mismatch(to_arguments(values), supplier_for(numbers.value));
}

/// The newest `count` traces, the oldest of them first.
nb::list describe_traces(const TraceCache& cache, size_t count) {
  nb::list descriptions;
  const auto traces = cache.traces();
  for (const auto& trace : std::span(*traces).last(std::min(count, traces->size()))) {
    nb::list parameters;
    for (const auto& parameter : trace->parameters()) parameters.append(to_string(parameter.type));
    nb::list guards;
    for (const auto& [condition, location] : trace->guards())
      guards.append(nb::make_tuple(to_string(condition), location));
    descriptions.append(nb::make_tuple(note_of(trace->note()), parameters, guards,
                                       nb::cast(trace->report(), nb::rv_policy::copy),
                                       trace->graph().outputs.size(), trace->graph_text()));
  }
  return descriptions;
}

nb::list infer(nb::handle body, nb::handle specs) {
  constexpr std::string_view kOp = "infer_specs";
  const auto flat = [&](const Tensors& arguments) { return to_tensors(kOp, body(arguments)); };
  const nb::object spec_type = nb::module_::import_("plait").attr("TensorSpec");
  nb::list results;
  for (const TensorSpec& spec : infer_specs(flat, to_specs(kOp, specs))) {
    results.append(spec_type(spec.shape, to_python(spec.dtype)));
  }
  return results;
}

}  // namespace

std::vector<TensorSpec> to_specs(std::string_view op, nb::handle specs) {
  std::vector<TensorSpec> result;
  for (const nb::handle given : specs) {
    TensorSpec& spec = result.emplace_back(TensorSpec{{}, to_dtype(op, given.attr("dtype"))});
    for (const nb::handle size : given.attr("shape")) {
      spec.shape.push_back(Parameter<std::optional<int64_t>>::convert(op, size));
    }
  }
  return result;
}

Tensors to_arguments(const nb::list& values) {
  Tensors arguments;
  arguments.reserve(values.size());
  for (const nb::handle value : values) {
    arguments.push_back(is_numpy(value) ? from_user_array(view_numpy(kFunction, value))
                                        : to_tensor(kFunction, value));
  }
  return arguments;
}

void bind_function(nb::module_& module) {
  bind_plain_arguments(module);
  nb::class_<CompileOptions>(module, "CompileOptions")
      .def(nb::init<>())
      .def_rw("simplify", &CompileOptions::simplify)
      .def_rw("restrict_updates", &CompileOptions::restrict_updates)
      .def_rw("tile", &CompileOptions::tile)
      .def_rw("fuse_epilogues", &CompileOptions::fuse_epilogues)
      .def_rw("fuse_chains", &CompileOptions::fuse_chains)
      .def_rw("cache_derived", &CompileOptions::cache_derived)
      .def_rw("fuse_bands", &CompileOptions::fuse_bands)
      .def_rw("winograd", &CompileOptions::winograd)
      .def_rw("share_launches", &CompileOptions::share_launches)
      .def_rw("capture_graphs", &CompileOptions::capture_graphs)
      .def_rw("waits_at_end", &CompileOptions::waits_at_end)
      .def_rw("pack_weights", &CompileOptions::pack_weights)
      .def_rw("plan_memory", &CompileOptions::plan_memory)
      .def_rw("tile_rows", &CompileOptions::tile_rows);

  nb::class_<TraceCache::Call>(module, "Call", "A call that is ready to run, once.")
      .def("run",
           [](TraceCache::Call& ready) {
             if (!ready.function) fail("this call has run already.");
             return run(std::move(ready));
           })
      .def("memory", [](const TraceCache::Call& ready) {
        if (!ready.function) fail("this call has run already.");
        return ready.function->memory(ready.sizes, ready.arguments);
      });
  nb::class_<TraceCache>(module, "TraceCache")
      .def("__init__", construct_cache, "name"_a, "signature"_a.none(), "jit_compile"_a,
           "share_leading_axis"_a, "symbolic_axes"_a, "compile"_a, "sibling"_a = nb::none())
      .def("call", call_if_traced, "arguments"_a, "numbers"_a,
           "The results and the note, if a trace is right.")
      .def(
          "find",
          [](const TraceCache& cache, const nb::list& values, Raw<nb::handle> numbers) {
            return cache.find(to_arguments(values), supplier_for(numbers.value));
          },
          "arguments"_a, "numbers"_a)
      .def("trace", make_trace, "arguments"_a, "numbers"_a, "body"_a)
      .def("mismatch", mismatch, "arguments"_a, "numbers"_a)
      .def("conform",
           [](const TraceCache& cache, Raw<Tensors> arguments) {
             return cache.conform(to_tensors("function", arguments.value));
           })
      .def("describe", describe_traces, "count"_a = SIZE_MAX,
           nb::sig("def describe(self, count: int = ...) -> list[typing.Any]"));
  module.def(
      "call_plain", call_plain,
      nb::sig("def call_plain(caches: dict[bytes, TraceCache], args: tuple[typing.Any, ...], "
              "kwargs: dict[str, typing.Any], /) -> typing.Any"),
      "`TraceCache.call`, in the cache for the key that `sort_plain` gives. If no trace is\n"
      "right, it gives that key or None.");
  module.def(
      "call_on_slices", call_on_slices,
      nb::sig("def call_on_slices(caches: dict[bytes, TraceCache], first: tuple[typing.Any, "
              "...], whole: tuple[typing.Any, ...], failed: list[int], /) -> tuple[typing.Any, "
              "int] | None"),
      "As `call_plain`, repeated on the rows that follow. It also gives the number of calls.\n"
      "If one raises, `failed` gains its index.");
  module.def("must_inline", TraceCache::must_inline);
  module.def("is_tracing", [] { return context().trace != nullptr; });
  def(module, "infer_specs", infer, "body"_a, "specs"_a,
      "The TensorSpecs of what `body`, from a list of tensors to a list, gives. Nothing runs.");

  // It is where a host builds things, whose first values a benchmark must not undo.
  struct EagerScope {
    ContextScope context{nullptr};
    Journal::Initializing initializing;
  };
  using Eager = Opened<EagerScope>;
  nb::class_<Eager> eager(module, "eager_scope", "Runs ops at once, unseen by traces and tapes.");
  Eager::def_exit(eager.def(nb::init<>()).def("__enter__", [](Eager& self) { self.enter(); }));
}

}  // namespace plait::python
