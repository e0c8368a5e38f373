// Binds exporting and loading on flat lists of tensors. `plait/_export.py` adds the nests.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "bindings.h"
#include "errors.h"
#include "export/program.h"
#include "gil.h"
#include "numpy.h"
#include "trace/trace_cache.h"

namespace plait::python {
namespace {

using Names = std::vector<std::string>;
using Sizes = std::vector<int64_t>;

std::string path_of(const nb::bytes& path) {
  std::string text(path.c_str(), path.size());
  if (text.find('\0') != std::string::npos) fail("a path cannot hold a null byte.");
  return text;
}

nb::list describe_ports(const std::vector<LoadedFunction::Port>& ports) {
  nb::list described;
  for (const auto& [name, spec] : ports) {
    described.append(nb::make_tuple(lenient_text(name), spec.shape, to_python(spec.dtype)));
  }
  return described;
}

}  // namespace

void bind_export(nb::module_& module) {
  module.def(
      "stand_ins",
      [](Raw<nb::handle> specs, Sizes examples) {
        return stored::stand_ins(to_specs("export", specs.value),
                                 {.example_sizes = std::move(examples)});
      },
      "specs"_a, "example_sizes"_a);
  module.def(
      "save",
      [](const TraceCache::Call& call, const nb::bytes& path, Names arguments, Names results,
         Sizes examples, std::string nesting) {
        stored::save(
            *call.function,
            {{std::move(arguments), std::move(results), std::move(examples)}, std::move(nesting)},
            path_of(path));
      },
      "call"_a, "path"_a, "arguments"_a, "results"_a, "example_sizes"_a, "nesting"_a);

  nb::class_<LoadedFunction>(module, "StoredFunction")
      .def(
          "__init__",
          [](LoadedFunction* self, const nb::bytes& path) {
            const std::string name = path_of(path);
            const WithoutGil release;
            new (self) LoadedFunction(load(name));
          },
          "path"_a)
      .def(
          "__call__",
          [](const LoadedFunction& self, const nb::list& values) {
            // A trace or a tape would keep the arrays that `to_arguments` only borrows.
            if (TraceCache::must_inline()) return self(to_tensors("function", values));
            const Tensors arguments = to_arguments(values);
            const WithoutGil release;
            return self(arguments);
          },
          "arguments"_a, nb::sig("def __call__(self, arguments: list[typing.Any]) -> list[Tensor]"))
      .def("arguments", [](const LoadedFunction& self) { return describe_ports(self.arguments()); })
      .def("results", [](const LoadedFunction& self) { return describe_ports(self.results()); })
      .def("variables", [](const LoadedFunction& self) { return self.variables(); })
      .def("nesting",
           [](const LoadedFunction& self) { return lenient_text(self.program().nesting); });
}

}  // namespace plait::python
