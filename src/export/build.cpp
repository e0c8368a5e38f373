// From a stored graph to a typed one. A shape rule trusts the op that bound it for the lengths and
// ranges of its attributes, so those are checked here first.
#include <algorithm>
#include <map>

#include "core/host.h"
#include "export/names.h"
#include "export/program.h"
#include "ir/rules/rules.h"
#include "trace/subtrace.h"

namespace plait::stored {
namespace {

void require(bool holds, std::string_view what) {
  if (!holds) fail("its {} is wrong.", what);
}

/// Shape rules multiply a shape's sizes out.
void check_weight(const Shape& shape) {
  require(shape.size() <= kMaxRank, "rank");
  int64_t terms = 1;
  for (const Dim& size : shape) {
    terms *= size.is_constant() ? 1 : std::ssize(size.polynomial()->terms);
    if (terms > kMostWeight || weight_of(size) > kMostWeight)
      fail("a size has too long a formula.");
  }
}

/// With these limits no position of a window overflows.
void check_window(const ir::Attributes& with) {
  constexpr int64_t kFarthest = INT32_MAX;
  const Window& window = *with.window;
  const int rank = window.sizes.size();
  require(rank > 0 && window.strides.size() == rank && window.dilations.size() == rank &&
              std::ssize(with.starts) == rank,
          "window");
  for (int axis = 0; axis < rank; ++axis) {
    for (const int64_t value : {window.sizes[axis], window.strides[axis], window.dilations[axis]}) {
      require(value >= 1 && value <= kFarthest, "window");
    }
    require(decide(with.starts[axis] >= -kFarthest) && decide(with.starts[axis] <= kFarthest),
            "padding");
  }
}

void check_attributes(ir::Primitive primitive, const ir::Attributes& with, const ir::Types& in) {
  using enum ir::Primitive;
  check_weight(with.shape);
  if (with.window) check_window(with);
  switch (primitive) {
    case Size:
    case ArgLargest: return require(with.starts.size() == 1, "size");
    case Concatenate:
    case Gather:
    case Scatter:
      return require(with.axes.size() == 1 && with.axes[0] >= 0 && with.axes[0] < in[0].rank(),
                     "axis");
    // Zero bytes are no string.
    case Pad: return require(in[0].dtype != DType::String, "dtype");
    case Reduce:
    case Cumulative: return require(with.combiner != Combiner::Replace, "combiner");
    case ArgReduce:
      return require(with.combiner == Combiner::Min || with.combiner == Combiner::Max, "combiner");
    case While:
      return require(with.loop.sequences == 0 && with.loop.state < std::ssize(in) &&
                         with.graphs[0]->outputs.size() == with.loop.state + size_t{1},
                     "state");
    case Scan:
      return require(
          with.starts.size() == 1 && std::ssize(with.graphs[0]->outputs) >= with.loop.state,
          "state or length");
    default: return;
  }
}

/// What the graphs that a node holds are given.
ir::Types types_inside(const Node& node, ir::Types in) {
  if (node.primitive == ir::Primitive::Cond) {
    in.erase(in.begin());
  } else if (node.primitive != ir::Primitive::Scan) {
    in.pop_back();
  } else {
    const ir::Loop& loop = node.attributes.loop;
    for (ir::Type& rows : std::span(in).subspan(loop.state, loop.sequences)) {
      require(rows.rank() > 0, "sequence");
      rows.shape.erase(rows.shape.begin());
    }
  }
  return in;
}

/// The compiler lets a scan stand in for the one that it extends, so that must be safe.
uint32_t name_of_extended(const ir::Graph& graph, const ir::Node& shorter, const Node& node,
                          const ir::Types& out) {
  const auto same = [&](ir::Value x, const ir::Type& y) {
    return ir::decide_equal(graph.type(x), y);
  };
  require(node.primitive == ir::Primitive::Scan && shorter.primitive == ir::Primitive::Scan &&
              shorter.inputs == node.inputs && shorter.outputs.size() <= out.size() &&
              std::equal(shorter.outputs.begin(), shorter.outputs.end(), out.begin(), same),
          "claim to extend a scan");
  return shorter.attributes.loop.name;
}

class Builder {
 public:
  void bind(const Dim& symbol, const Dim& value) { values_[as_symbol(symbol).value_or(0)] = value; }

  Dim value_of(const Dim& size) const {
    return substitute(size, [&](SymbolId symbol) {
      const auto found = values_.find(symbol);
      if (found == values_.end()) fail("the size {} has no value here.", size);
      return std::optional(found->second);
    });
  }

  ir::Graph build(const Graph& stored, const ir::Types& inputs) const {
    if (stored.input_count != inputs.size()) {
      fail("a graph takes {} values, and is given {}.", stored.input_count, inputs.size());
    }
    ir::Graph graph;
    for (const ir::Type& type : inputs) graph.add_input(type);
    for (const Node& node : stored.nodes) {
      try {
        add(node, graph);
      } catch (const MemoryError&) {
        throw;
      } catch (const Error& error) {
        fail("node {} ({}): {}", graph.nodes.size(), name_of(node.primitive), error.what());
      }
      poll_interrupt();
    }
    graph.outputs = stored.outputs;
    return graph;
  }

 private:
  void add(const Node& node, ir::Graph& graph) const {
    ir::Types in;
    for (const ir::Value input : node.inputs) in.push_back(graph.type(input));
    ir::Attributes with = node.attributes;
    if (node.primitive == ir::Primitive::WithSize) {
      add_sized_body(node, types_inside(node, in), with);
    } else {
      for (Dim& size : with.shape) size = value_of(size);
      for (Dim& size : with.starts) size = value_of(size);
      for (const Graph& nested : node.graphs) {
        with.graphs.push_back(
            std::make_shared<const ir::Graph>(build(nested, types_inside(node, in))));
      }
    }
    if (node.callee) with.callee = node.callee(in);
    check_attributes(node.primitive, with, in);

    ir::Types out = graph.infer(node.primitive, node.inputs, with);
    require(out.size() == node.output_count, "number of outputs");
    for (const ir::Type& type : out) {
      check_weight(type.shape);
      ir::check_shape("its result", type.shape);
    }
    if (node.primitive == ir::Primitive::Scan) with.loop.name = name_a_scan();
    if (node.extends >= 0)
      with.loop.extends = name_of_extended(graph, graph.nodes[node.extends], node, out);
    graph.add_node(node.primitive, node.inputs, std::move(with), std::move(out));
  }

  /// The size has a value only when the program runs, too late for any guard on it.
  void add_sized_body(const Node& node, const ir::Types& in, ir::Attributes& with) const {
    require(with.starts.size() == 1 && as_symbol(with.starts[0]), "symbol");
    // It only guides the schedule.
    constexpr int64_t kStandIn = 16;
    SizeScope& scope = *SizeScope::current();
    const Dim size = scope.add_symbol("size", kStandIn);
    Builder inner = *this;
    inner.bind(std::exchange(with.starts[0], size), size);
    const ir::Graph& body = *with.graphs.emplace_back(
        std::make_shared<const ir::Graph>(inner.build(node.graphs[0], in)));
    const auto is_late = [&](const Dim& x) { return mentions(x, as_symbol(size).value_or(0)); };
    for (const Guard& guard : scope.guards()) {
      if (is_late(guard.condition.expression)) {
        fail("it relies on {}, which cannot be checked before it runs.", guard.condition);
      }
    }
    for (const ir::Value output : body.outputs) {
      require(std::ranges::none_of(body.type(output).shape, is_late), "result's shape");
    }
  }

  std::map<SymbolId, Dim> values_;
};

[[noreturn]] void fail_on_guard(const Program& program, const Guard& guard,
                                const Builder& builder) {
  std::string given;
  for (const auto& [symbol, example] : program.free_sizes) {
    if (!mentions(guard.condition.expression, as_symbol(symbol).value_or(0))) continue;
    given += fmt::format("{}{} is {}", given.empty() ? "" : " and ", symbol,
                         SizeScope::current()->seen()(builder.value_of(symbol)));
  }
  fail(
      "{}: its graph is right only where {}{}, but {}. For such sizes, export it with an "
      "input_signature or example sizes that have them.",
      program.name, guard.condition,
      guard.location.empty() ? "" : fmt::format(" (from {})", guard.location), given);
}

}  // namespace

ir::Graph build(const Program& program, std::vector<ir::Type> arguments) {
  Builder builder;
  auto free = program.free_sizes.begin();
  for (size_t i = 0; i < arguments.size(); ++i) {
    ir::check_shape(program.name, arguments[i].shape);
    for (int axis = 0; axis < arguments[i].rank(); ++axis) {
      if (!program.arguments[i].spec.shape[axis])
        builder.bind(free++->first, arguments[i].shape[axis]);
    }
  }
  for (const Guard& guard : program.guards) {
    if (!decide({builder.value_of(guard.condition.expression), guard.condition.relation})) {
      fail_on_guard(program, guard, builder);
    }
    poll_interrupt();
  }
  for (const Variable& variable : program.variables) {
    arguments.push_back({variable.dtype(), variable.shape()});
  }
  ir::Graph graph = builder.build(program.graph, arguments);
  for (size_t i = 0; i < program.updates.size(); ++i) {
    const ir::Type& type = graph.type(graph.outputs[program.results.size() + i]);
    if (!ir::decide_equal(type, arguments[program.arguments.size() + program.updates[i]])) {
      fail("variable {} cannot be assigned {}.", program.updates[i], type);
    }
  }
  return graph;
}

void verify(Program& program) {
  SizeScope scope;
  ir::Types arguments;
  auto free = program.free_sizes.begin();
  for (const LoadedFunction::Port& port : program.arguments) {
    Shape& shape = arguments.emplace_back(ir::Type{port.spec.dtype}).shape;
    for (const auto& size : port.spec.shape) {
      shape.push_back(size ? Dim(*size) : scope.add_symbol(to_string(free->first), free->second));
      if (!size) ++free;
    }
  }
  const ir::Graph graph = build(program, std::move(arguments));
  for (size_t i = 0; i < program.results.size(); ++i) {
    const ir::Type& type = graph.type(graph.outputs[i]);
    TensorSpec& spec = program.results[i].spec = {{}, type.dtype};
    for (const Dim& size : type.shape) spec.shape.push_back(size.constant());
  }
}

}  // namespace plait::stored
