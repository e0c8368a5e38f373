#include "trace/run_time_size.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "compile/rewriter.h"
#include "core/fail.h"
#include "core/sizes/size_scope.h"
#include "core/tracing_error.h"
#include "ir/rules/rules.h"
#include "ir/walk.h"
#include "trace/conversion.h"
#include "trace/tensor_data.h"
#include "trace/trace.h"

namespace plait {
namespace {

/// Whether two values are computed alike, as far as `budget` nodes can show.
bool computed_alike(const ir::Graph& graph, ir::Value a, ir::Value b, int& budget) {
  if (a == b) return true;
  const ir::Node* first = graph.producer(a);
  const ir::Node* second = graph.producer(b);
  if (first == nullptr || second == nullptr || --budget < 0) return false;
  return first->primitive == second->primitive && first->outputs.size() == 1 &&
         first->attributes.graphs.empty() && !ir::reaches_host(*first) &&
         same_attributes(first->attributes, second->attributes) &&
         std::ranges::equal(first->inputs, second->inputs, [&](ir::Value x, ir::Value y) {
           return computed_alike(graph, x, y, budget);
         });
}

/// Calls `visit` on the sizes of the node itself, and not on those of the graphs that it holds.
template <class Visit>
void for_each_size(const ir::Graph& graph, const ir::Node& node, const Visit& visit) {
  for (const auto* values : {&node.inputs, &node.outputs}) {
    for (const ir::Value value : *values) std::ranges::for_each(graph.type(value).shape, visit);
  }
  std::ranges::for_each(node.attributes.shape, visit);
  if (node.primitive != ir::Primitive::WithSize)
    std::ranges::for_each(node.attributes.starts, visit);
}

bool needs_symbol(const ir::Graph& graph, const ir::Node& node, SymbolId symbol) {
  const auto has_it = [symbol](const ir::Graph& owner, const ir::Node& each) {
    bool found = false;
    for_each_size(owner, each, [&](const Dim& size) { found = found || mentions(size, symbol); });
    return found;
  };
  return has_it(graph, node) || std::ranges::any_of(node.attributes.graphs, [&](const auto& held) {
           return ir::any_node(*held, has_it);
         });
}

enum class Part : uint8_t { Before, Inside, After };

/// Inside are the nodes that need the symbol, and those between two of them. The rest of a training
/// step then stays outside, where it is prepared once and updates its variables in place.
std::vector<Part> smallest_block(const ir::Graph& graph, const OpenSize& size) {
  const size_t count = graph.nodes.size();
  std::vector<bool> needs(count);
  std::vector<bool> follows(count);
  const auto is_set = [&](const std::vector<bool>& flags, ir::Value value) {
    return graph.values[value].node >= 0 && flags[graph.values[value].node];
  };
  for (size_t i = size.first_node; i < count; ++i) {
    const ir::Node& node = graph.nodes[i];
    needs[i] = needs_symbol(graph, node, *as_symbol(size.symbol));
    follows[i] = needs[i] ||
                 std::ranges::any_of(node.inputs, [&](ir::Value x) { return is_set(follows, x); });
  }
  const size_t first = std::ranges::find(needs, true) - needs.begin();
  std::vector<Part> parts(count, Part::Before);
  std::vector<bool> leads = needs;
  for (size_t i = count; i-- > first;) {
    parts[i] = !leads[i] ? Part::After : follows[i] ? Part::Inside : Part::Before;
    for (const ir::Value input : graph.nodes[i].inputs) {
      if (leads[i] && graph.values[input].node >= 0) leads[graph.values[input].node] = true;
    }
  }
  return parts;
}

/// Adds a node that gives `value` if the assumptions hold for it, and else throws.
ir::Value checked(ir::Graph& graph, ir::Value value, const OpenSize& size,
                  const std::vector<Guard>& assumptions) {
  std::vector<ir::Value> operands = {value};
  Shape symbols = {size.symbol};
  for (const Guard& assumption : assumptions) {
    for (const Dim& symbol : symbols_of(assumption.condition.expression)) {
      const auto is_it = [&](const Dim& known) { return identical(known, symbol); };
      if (std::ranges::any_of(symbols, is_it)) continue;
      symbols.push_back(symbol);
      operands.push_back(graph.add(ir::Primitive::Size, {}, {.starts = {resolve(symbol)}}));
    }
  }
  const auto check = [symbols, assumptions, options = size.options](Operands given, std::byte*) {
    Bindings sizes;
    for (size_t i = 0; i < symbols.size(); ++i) {
      sizes.set(*as_symbol(symbols[i]), *reinterpret_cast<const int64_t*>(given[i]));
    }
    for (const auto& [condition, location] : assumptions) {
      if (sizes(condition)) continue;
      std::vector<std::string> values;
      for (const Dim& symbol : symbols_of(condition.expression)) {
        values.push_back(fmt::format("{} is {}", symbol, sizes(symbol)));
      }
      const std::string text = fmt::format("{}: {} relies on {}, but here {}.", options.op,
                                           location.empty() ? "the function" : location, condition,
                                           fmt::join(values, " and "));
      if (options.usual) fail("{} {}", text, options.advice);
      throw TracingError(text);
    }
    *reinterpret_cast<int64_t*>(given[symbols.size()]) = sizes(symbols[0]);
  };
  ir::Callee callee{.name = std::string(kCheckSize),
                    .settings = std::to_string(*as_symbol(size.symbol)),
                    .infer = [](ir::InputTypes in) { return std::vector{in[0]}; },
                    .prepare = [check](std::span<const Layout>, std::span<const Layout>,
                                       int) { return Kernel{check}; }};
  return graph.add(ir::Primitive::Call, std::move(operands),
                   {.callee = std::make_shared<const ir::Callee>(std::move(callee))});
}

/// The nodes that are inside, as a graph of their own, and the old values that enter and leave it.
struct Extracted {
  ir::Graph graph;
  std::vector<ir::Value> entering;
  std::vector<ir::Value> leaving;
};

Extracted extract(const ir::Graph& old, const std::vector<Part>& parts, bool takes_all_outputs) {
  Extracted block;
  std::vector<ir::Value> inner(old.values.size(), ir::kNoValue);
  const auto inside = [&](ir::Value value) {
    if (inner[value] != ir::kNoValue) return inner[value];
    // Passes must still see a constant's value.
    if (const ir::Node* node = compile::made_by(old, value, ir::Primitive::Constant)) {
      return inner[value] = block.graph.add_constant(*node->attributes.constant);
    }
    block.entering.push_back(value);
    return inner[value] = block.graph.add_input(old.type(value));
  };
  std::vector<bool> leaves(old.values.size());
  const auto use_outside = [&](ir::Value value) {
    const int node = old.values[value].node;
    leaves[value] = takes_all_outputs || (node >= 0 && parts[node] == Part::Inside);
  };
  std::ranges::for_each(old.outputs, use_outside);
  for (size_t i = 0; i < parts.size(); ++i) {
    const ir::Node& node = old.nodes[i];
    if (parts[i] == Part::After) std::ranges::for_each(node.inputs, use_outside);
    if (parts[i] != Part::Inside) continue;
    std::vector<ir::Value> operands;
    std::ranges::transform(node.inputs, std::back_inserter(operands), inside);
    const ir::Node& added = block.graph.add_node(node.primitive, std::move(operands),
                                                 node.attributes, old.types(node.outputs));
    for (size_t k = 0; k < node.outputs.size(); ++k) inner[node.outputs[k]] = added.outputs[k];
  }
  for (ir::Value value = 0; value < std::ssize(leaves); ++value) {
    if (!leaves[value]) continue;
    block.leaving.push_back(value);
    block.graph.outputs.push_back(inside(value));
  }
  return block;
}

/// Nodes before `size.first_node` keep their places, and their outputs' order.
ir::Graph with_size_bound(const ir::Graph& old, const OpenSize& size, std::span<OpenSize> earlier) {
  SizeScope& scope = *SizeScope::current();
  const SymbolId symbol = *as_symbol(size.symbol);
  for (const ir::Value output : old.outputs) {
    if (!mentions(old.type(output).bytes(), symbol)) continue;
    fail<TracingError>(
        "a {} cannot leave the branch or the loop in which {} gives it a size that is known only "
        "there. Reduce it, or pad it to a fixed size.{}{}",
        old.type(output), size.options.op, size.options.advice.empty() ? "" : " ",
        size.options.advice);
  }
  // Anything that came later may rest on an assumption, even which values are the outputs.
  const std::vector<Guard> assumptions = scope.close(symbol);
  const bool has_assumptions = !assumptions.empty();
  std::vector<Part> parts = smallest_block(old, size);
  // A size with a usual value is seldom prepared again, and passes do best with a whole step: an
  // embedding's update stays with its rows only if it is in one graph with its gradient.
  const bool takes_rest =
      has_assumptions || (size.options.usual && std::ranges::count(parts, Part::Inside) > 0);
  if (takes_rest) std::ranges::fill(std::span(parts).subspan(size.first_node), Part::Inside);
  Extracted block = extract(old, parts, takes_rest);

  compile::Rewriter rewriter(old);
  const auto copy = [&](Part part) {
    for (size_t i = 0; i < parts.size(); ++i) {
      if (parts[i] == part) rewriter.copy(old.nodes[i]);
    }
  };
  copy(Part::Before);
  for (OpenSize& each : earlier) each.value = rewriter[each.value];
  if (!block.leaving.empty()) {
    ir::Graph& graph = rewriter.graph();
    std::vector<ir::Value> operands = rewriter[block.entering];
    const ir::Value value = rewriter[size.value];
    operands.push_back(has_assumptions ? checked(graph, value, size, assumptions) : value);
    // A symbol that an assumption has replaced is in no type, and cannot be set.
    const Dim bound = identical(resolve(size.symbol), size.symbol)
                          ? size.symbol
                          : scope.add_symbol("unused", 0, {});
    const ir::Node& node = graph.add_node(
        ir::Primitive::WithSize, std::move(operands),
        {.starts = {bound}, .graphs = {std::make_shared<const ir::Graph>(std::move(block.graph))}});
    for (size_t i = 0; i < block.leaving.size(); ++i)
      rewriter.map(block.leaving[i], node.outputs[i]);
  }
  copy(Part::After);
  return std::move(rewriter).finish();
}

void check_bound(const ir::Graph& graph, std::vector<SymbolId>& bound) {
  for (const ir::Node& node : graph.nodes) {
    for_each_size(graph, node, [&](const Dim& size) {
      for (const SymbolId symbol : SizeScope::current()->run_time_symbols_in(size)) {
        if (std::ranges::count(bound, symbol) > 0) continue;
        fail<TracingError>(
            "a size, {}, is used outside the branch or the loop that computes it. Reduce the "
            "tensor there, or pad it to a fixed size. If it is a batch, pass drop_remainder=True "
            "to batch.",
            size);
      }
    });
    const bool binds = node.primitive == ir::Primitive::WithSize;
    if (binds) bound.push_back(*as_symbol(node.attributes.starts[0]));
    for (const auto& held : node.attributes.graphs) check_bound(*held, bound);
    if (binds) bound.pop_back();
  }
}

}  // namespace

Dim run_time_size(const Tensor& value, RunTimeSize options) {
  if (!is_integer(value.dtype()) || value.rank() != 0) {
    fail<TypeError>("{}: a size must be an integer scalar, not {}.", options.op, type_of(value));
  }
  const Tensor wide = convert(value, DType::Int64);
  if (wide.is_concrete()) return wide.item<int64_t>();
  Trace* trace = context().trace;
  if (trace == nullptr) fail_on_escaped(value);
  const ir::Value own = trace->value_of(wide);
  // So `x[x > 0]` and `y[x > 0]` have one size, with nothing to assume.
  for (const OpenSize& known : trace->open_sizes) {
    int budget = 256;
    if (computed_alike(trace->graph(), known.value, own, budget)) return resolve(known.symbol);
  }
  Dim symbol = SizeScope::current()->add_run_time_symbol("size", options.usual,
                                                         {options.least, Interval::kHighest});
  trace->open_sizes.push_back({symbol, own, trace->graph().nodes.size(), std::move(options)});
  return symbol;
}

Dim count_as_size(const Tensor& value, std::string op) {
  Trace* trace = context().trace;
  const ContextScope scope(trace != nullptr ? trace->maker_of(value) : nullptr);
  return run_time_size(value, {std::move(op)});
}

bool is_run_time_size(const Dim& size) {
  const SizeScope* scope = SizeScope::current();
  return scope != nullptr && !scope->run_time_symbols_in(resolve(size)).empty();
}

ir::Graph with_sizes_bound(ir::Graph graph, const std::vector<OpenSize>& sizes) {
  if (sizes.empty()) return graph;
  graph = map_sizes(std::move(graph), resolve);
  // The last comes first, since its WithSize node may need the others.
  std::vector<OpenSize> open = sizes;
  for (size_t i = open.size(); i-- > 0;) {
    graph = with_size_bound(graph, open[i], std::span(open).first(i));
  }
  return graph;
}

void check_sizes_bound(const ir::Graph& graph) {
  std::vector<SymbolId> bound;
  if (SizeScope::current()->has_run_time_symbols()) check_bound(graph, bound);
}

}  // namespace plait
