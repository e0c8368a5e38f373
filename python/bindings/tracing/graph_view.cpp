// Gives a trace's graph to Python as plain data, for `plait/_export/onnx/graph.py` to read.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "bindings.h"
#include "compile/rewriter.h"
#include "convert/numpy.h"
#include "core/strides.h"
#include "core/variable_state.h"
#include "errors.h"
#include "export/names.h"
#include "export/program.h"
#include "ir/callee.h"
#include "trace/trace_cache.h"

namespace plait::python {
namespace graph_view {
namespace {

template <class Range, class Show>
nb::tuple each(const Range& items, const Show& show) {
  nb::list shown;
  for (const auto& item : items) shown.append(show(item));
  return nb::tuple(shown);
}

template <class Range>
nb::tuple integers(const Range& items) {
  return each(items, [](int64_t item) { return item; });
}

/// Its terms, each a coefficient and factors. A factor is ("symbol", id, name) or (kind, a, b).
nb::tuple show_size(const Dim& size) {
  const auto show_factor = [](const std::shared_ptr<const detail::Atom>& atom) -> nb::tuple {
    if (atom->kind == detail::Atom::Kind::Symbol) {
      return nb::make_tuple("symbol", atom->id, atom->name);
    }
    return nb::make_tuple(stored::word_for(atom->kind), show_size(atom->left),
                          show_size(atom->right));
  };
  return each(detail::terms_of(size), [&](const detail::Term& term) {
    return nb::make_tuple(term.coefficient, each(term.factors, show_factor));
  });
}

nb::tuple show_type(const ir::Type& type) {
  return nb::make_tuple(to_python(type.dtype), each(type.shape, show_size));
}

nb::dict show_graph(const ir::Graph& whole);

nb::dict show_node(const ir::Node& node) {
  const ir::Attributes& with = node.attributes;
  nb::dict shown;
  shown["primitive"] = name_of(node.primitive);
  shown["inputs"] = integers(node.inputs);
  shown["outputs"] = integers(node.outputs);
  shown["opcode"] = stored::word_for(with.opcode);
  shown["combiner"] = stored::word_for(with.combiner);
  shown["axes"] = integers(with.axes);
  shown["starts"] = each(with.starts, show_size);
  shown["steps"] = integers(with.steps);
  shown["graphs"] = each(with.graphs, [](const auto& held) { return show_graph(*held); });
  shown["state"] = with.loop.state;
  shown["sequences"] = with.loop.sequences;
  shown["reverse"] = with.loop.reverse;
  if (with.constant) {
    shown["array"] = to_numpy(with.constant->view(without_repeats(with.constant->layout())));
  }
  if (with.window) {
    shown["window"] = integers(with.window->sizes);
    shown["strides"] = integers(with.window->strides);
    shown["dilations"] = integers(with.window->dilations);
  }
  if (with.callee) {
    shown["callee"] = with.callee->name;
    shown["settings"] = with.callee->settings;
    if (with.callee->data.has_value()) shown["array"] = to_numpy(with.callee->data);
  }
  if (with.origin) {
    shown["location"] = lenient_text(with.origin->location);
    shown["layer"] = lenient_text(with.origin->layer);
  }
  return shown;
}

nb::dict show_graph(const ir::Graph& whole) {
  const ir::Graph graph = compile::without_dead_nodes(whole);
  nb::dict shown;
  shown["types"] = each(graph.values, [](const auto& value) { return show_type(value.type); });
  shown["inputs"] = integers(graph.inputs);
  shown["nodes"] = each(graph.nodes, show_node);
  shown["outputs"] = integers(graph.outputs);
  return shown;
}

nb::dict show_trace(const TraceCache::Call& call, std::vector<std::string> argument_names) {
  const TracedFunction& traced = *call.function;
  // It refuses what no file can hold, such as an effect, and copies no weights.
  stored::encode(traced, {{.argument_names = std::move(argument_names)}});
  nb::dict shown;
  shown["graph"] = show_graph(traced.graph());
  shown["arguments"] = each(traced.parameters(), [](const auto& x) { return show_type(x.type); });
  shown["variables"] = each(traced.variables(), [](const Variable& variable) {
    return nb::make_tuple(lenient_text(variable.name()), to_numpy(variable.state()->load()));
  });
  shown["updates"] = each(traced.graph().updates, [](const ir::Graph::Update& update) {
    return nb::make_tuple(update.output, update.input);
  });
  shown["guards"] = each(traced.guards(), [](const Guard& guard) {
    const auto& [size, relation] = guard.condition;
    return nb::make_tuple(show_size(size), stored::word_for(relation),
                          fmt::format("{}", guard.condition), lenient_text(guard.location));
  });
  return shown;
}

}  // namespace
}  // namespace graph_view

void bind_graph_view(nb::module_& module) {
  module.def("_view_trace", graph_view::show_trace, "call"_a, "argument_names"_a);
  module.def(
      "_view_graph",
      [](const TraceCache::Call& call) {
        return nb::make_tuple(graph_view::show_graph(call.function->graph()),
                              std::any_cast<nb::object>(call.function->note()));
      },
      "call"_a, "The trace's graph, and its note.");
}

}  // namespace plait::python
