// The graph printer.
#include "core/dispatch.h"
#include "core/formula.h"
#include "ir/callee.h"
#include "ir/graph.h"
#include "ir/rules/rules.h"

namespace plait::ir {
namespace {

std::string list(const Graph& graph, const std::vector<Value>& values, bool typed) {
  std::string text;
  for (const Value value : values) {
    text += fmt::format("{}%{}", text.empty() ? "" : ", ", value);
    if (typed)
      text += fmt::format(": {}{}", graph.type(value), graph.on_host(value) ? "@host" : "");
  }
  return text;
}

std::string scalar_text(const Array& array) {
  return dispatch_numeric(array.dtype(), [&]<class T>() {
    using Shown = std::conditional_t<kIsHalf<T>, float, T>;
    return fmt::format(" {}", static_cast<Shown>(*array.data_as<T>()));
  });
}

void print(const Graph& graph, const std::string& indent, std::string& text) {
  text += fmt::format("{}graph({})\n", indent, list(graph, graph.inputs, true));
  for (const Node& node : graph.nodes) {
    text +=
        fmt::format("{}  {} = {}{}{}{}\n", indent, list(graph, node.outputs, true), describe(node),
                    node.inputs.empty() ? "" : " ", list(graph, node.inputs, false),
                    node.attributes.shares_launch ? "  # same launch" : "");
    for (const auto& nested : node.attributes.graphs) print(*nested, indent + "    ", text);
  }
  text += fmt::format("{}  return {}\n", indent, list(graph, graph.outputs, false));
}

}  // namespace

std::string describe(const Node& node) {
  using enum Primitive;
  const Attributes& with = node.attributes;
  if (node.primitive == Elementwise) return std::string(info(with.opcode).name);
  std::string text(with.native != nullptr ? with.native->name : name_of(node.primitive));
  if (!with.name.empty()) text += fmt::format(" {}", with.name);
  if (node.primitive == Reduce || node.primitive == ArgReduce || node.primitive == Cumulative ||
      node.primitive == Scatter) {
    text += fmt::format(" {}", name_of(with.combiner));
  }
  const auto add_terms = [&](std::string_view start) {
    text += start;
    for (const Formula::Term& term : with.formula->terms) text += fmt::format(" {}", term.name());
  };
  if (node.primitive == Chain) add_terms("");
  if (with.callee) text += fmt::format(" {}", with.callee->name);
  if (!with.axes.empty()) text += fmt::format(" axes={}", with.axes);
  if (!with.starts.empty()) text += fmt::format(" at={}", with.starts);
  if (!with.steps.empty()) text += fmt::format(" steps={}", with.steps);
  if (with.attention.is_causal) text += " causal";
  if (with.is_exact) text += " exact";
  if (with.epilogue.accumulate) text += " +accumulate";
  if (with.window) text += fmt::format(" window={}", with.window->sizes);
  if (with.rounds_operands) text += " bfloat16";
  if (with.coding.bits > 0) text += fmt::format(" int{}", with.coding.bits);
  if (with.coding.is_transposed) text += " transposed";
  if (with.epilogue.rounds_product) text += " +round";
  if (with.epilogue.early_bias) text += " +bias";
  if (with.epilogue.centre) text += " +centre";
  if (with.epilogue.scale) text += " +scale";
  if (with.epilogue.bias) text += " +bias";
  if (with.epilogue.rounds_biased) text += " +round";
  if (with.epilogue.addend) text += with.epilogue.subtracts ? " +subtract" : " +add";
  if (with.epilogue.rounds_sum) text += " +round";
  if (with.epilogue.relu) text += " +relu";
  if (with.epilogue.has_ceiling()) text += fmt::format("{}", with.epilogue.ceiling);
  if (with.epilogue.gate) text += " +gate";
  if (with.formula && node.primitive != Chain) add_terms(" then");
  if (with.tiling) text += fmt::format(" {} of {}", with.tiling->rows, with.tiling->extent);
  if (with.constant && with.constant->sizes().empty() && with.constant->dtype() != DType::String &&
      with.constant->device() == Device::Cpu) {
    text += scalar_text(*with.constant);
  }
  return text;
}

std::string to_string(const Graph& graph) {
  std::string text;
  print(graph, "", text);
  return text;
}

}  // namespace plait::ir
