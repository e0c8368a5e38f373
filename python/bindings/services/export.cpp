// Binds exporting and loading on flat lists of tensors. `plait/_export` adds the nests.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <algorithm>

#include "bindings.h"
#include "convert/numpy.h"
#include "errors.h"
#include "export/program.h"
#include "gil.h"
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

/// Makes functions from several files share their state.
LoadedFunction with_other_variables(const LoadedFunction& self, std::vector<Variable> variables) {
  const auto is_like = [](const Variable& a, const Variable& b) {
    return a.dtype() == b.dtype() && identical(a.shape(), b.shape());
  };
  if (!std::ranges::equal(variables, self.variables(), is_like)) {
    fail("load: {} was saved with other variables than these.", self.program().name);
  }
  for (auto each = variables.begin(); each != variables.end(); ++each) {
    const auto is_same = [&](const Variable& other) { return other.state() == each->state(); };
    if (std::any_of(variables.begin(), each, is_same)) {
      fail("load: {} is given one variable twice.", self.program().name);
    }
  }
  auto program = std::make_shared<stored::Program>(self.program());
  program->variables = std::move(variables);
  return LoadedFunction(std::move(program));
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

  module.def(
      "variables_of", [](const TraceCache::Call& call) { return call.function->variables(); },
      "call"_a, "Those that the trace uses, in the order that its file has them.");
  module.def(
      "variable_id",
      [](const Variable& variable) { return reinterpret_cast<uintptr_t>(variable.state().get()); },
      "variable"_a, "The same for all the objects that stand for one variable.");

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
      .def("with_variables", with_other_variables, "variables"_a)
      .def("nesting",
           [](const LoadedFunction& self) { return lenient_text(self.program().nesting); });
}

}  // namespace plait::python
