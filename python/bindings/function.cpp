// Binds tracing and control flow on flat lists of tensors. `plait/_function.py` adds the nests.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "bindings.h"
#include "numpy.h"
#include "plait/control_flow.h"
#include "trace/tensor_data.h"
#include "trace/trace.h"
#include "trace/trace_cache.h"

namespace plait::python {
namespace {

/// From objects with a `shape` and a `dtype`.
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

void construct(TraceCache* self, std::string name, Raw<nb::handle> signature, bool jit_compile,
               bool share_leading_axis, Raw<nb::handle> symbolic_axes,
               const CompileOptions& compile) {
  FunctionOptions options{std::move(name), {}, jit_compile, share_leading_axis, {}, compile};
  if (!signature.value.is_none()) options.input_signature = to_specs(options.name, signature.value);
  for (const nb::handle axes : symbolic_axes.value) {
    options.symbolic_axes.push_back(to_integers(options.name, axes));
  }
  new (self) TraceCache(std::move(options));
}

/// `body` gives a list of tensors and a note, and so does this.
std::pair<Tensors, nb::any> call(TraceCache& cache, const nb::list& values, Raw<nb::handle> body) {
  constexpr std::string_view kOp = "function";
  Tensors arguments;
  arguments.reserve(values.size());
  for (const nb::handle value : values) {
    arguments.push_back(is_numpy(value) ? from_user_array(view_numpy(kOp, value))
                                        : to_tensor(kOp, value));
  }
  TraceCache::Call prepared = cache.prepare(arguments, [&](const Tensors& traced) {
    const nb::object result = body.value(traced);
    return TracedFunction::Result{to_tensors(kOp, result[0]), nb::object(result[1])};
  });
  // The trace holds a Python object, so it must be let go with the GIL held.
  const auto function = prepared.function;
  Tensors results;
  {
    const nb::gil_scoped_release release;
    results = std::move(prepared).run();
  }
  return {std::move(results), nb::borrow<nb::any>(std::any_cast<nb::object>(function->note()))};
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

Tensors choose(const Tensor& predicate, nb::handle if_true, nb::handle if_false) {
  return cond(
      predicate, [&] { return to_tensors("cond", if_true()); },
      [&] { return to_tensors("cond", if_false()); });
}

struct EagerScope {
  std::unique_ptr<ContextScope> scope;
};

}  // namespace

void bind_function(nb::module_& module) {
  nb::class_<CompileOptions>(module, "CompileOptions")
      .def(nb::init<>())
      .def_rw("simplify", &CompileOptions::simplify)
      .def_rw("tile", &CompileOptions::tile)
      .def_rw("fuse_epilogues", &CompileOptions::fuse_epilogues)
      .def_rw("pack_weights", &CompileOptions::pack_weights)
      .def_rw("plan_memory", &CompileOptions::plan_memory)
      .def_rw("tile_rows", &CompileOptions::tile_rows);

  nb::class_<TraceCache>(module, "TraceCache")
      .def("__init__", construct, "name"_a, "signature"_a.none(), "jit_compile"_a,
           "share_leading_axis"_a, "symbolic_axes"_a, "compile"_a)
      .def("call", call, "arguments"_a, "body"_a)
      .def("conform",
           [](const TraceCache& cache, Raw<Tensors> arguments) {
             return cache.conform(to_tensors("function", arguments.value));
           })
      .def("graph_text", [](const TraceCache& cache) {
        const auto trace = cache.newest();
        return trace ? trace->graph_text() : "";
      });
  module.def("must_inline", TraceCache::must_inline);
  module.def("is_tracing", [] { return context().trace != nullptr; });
  def(module, "infer_specs", infer, "body"_a, "specs"_a,
      "The TensorSpecs of what `body`, from a list of tensors to a list, gives. Nothing runs.");
  def(module, "cond", choose, "predicate"_a, "if_true"_a, "if_false"_a);

  nb::class_<EagerScope>(module, "eager_scope", "Runs ops at once, unseen by traces and tapes.")
      .def(nb::init<>())
      .def("__enter__",
           [](EagerScope& self) {
             if (self.scope) fail("eager_scope: this scope is open already.");
             self.scope = std::make_unique<ContextScope>(nullptr);
           })
      .def(
          "__exit__", [](EagerScope& self, const nb::args& /*error*/) { self.scope.reset(); },
          nb::sig("def __exit__(self, *error: object) -> None"));
}

}  // namespace plait::python
