// The code of a fused loop. A block takes one tile of rows after another through the whole body.
//
// Each value is a function of its indices, so a view only calls another with other indices. Sizes
// are literals, but for the tile's `rows`.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstring>

#include "backends/cuda/kernels/launch.h"
#include "backends/cuda/kernels/source.h"
#include "backends/cuda/tasks/task.h"
#include "backends/cuda/tasks/tile_indices.h"
#include "backends/cuda/tasks/tile_plan.h"
#include "compile/formulas.h"
#include "core/fail.h"

namespace plait::cuda {
namespace {

using ir::Primitive;
using ir::Value;

class LoopWriter {
 public:
  LoopWriter(const ir::Graph& graph, const ir::Node& loop)
      : graph_(graph),
        loop_(loop),
        body_(*loop.attributes.graphs[0]),
        tiling_(*loop.attributes.tiling),
        plan_(body_, tiling_, tiling_.forced_rows),
        task_{.headers = {"tile"},
              .operands = static_cast<int>(loop.inputs.size() + loop.outputs.size()),
              .sizes = 1,
              .shared_bytes = plan_.shared_bytes} {}

  Task run() && {
    add("const auto x{} = [&] {{ return first; }};\n", body_.inputs[0]);
    for (int i = 0; i < std::ssize(loop_.inputs); ++i) add_input(i);
    for (size_t i = 0; i < body_.nodes.size(); ++i) {
      if (plan_.waits[i]) add("__syncthreads();\n");
      add_node(body_.nodes[i]);
    }
    task_.body = fmt::format(R"({0}const int64_t extent = task.number({1});
#pragma unroll 1
for (int64_t first = task.block * {2}LL; first < extent; first += task.blocks * {2}LL) {{
const unsigned rows = least(extent - first, {2});
{3}__syncthreads();
}}
// With no tile at all, nothing else follows the loading of the weights.
__syncthreads();
{4})",
                             before_, task_.operands, tiling_.forced_rows, each_tile_, after_);
    if (plan_.multiplies) task_.headers.emplace_back("tile_product");
    task_.measure = [](const runtime::Operation& operation) {
      const ir::Tiling& tiling = *operation.attributes.tiling;
      return Task::Extent{operation.sizes(tiling.blocks.value()), {operation.sizes(tiling.extent)}};
    };
    return std::move(task_);
  }

 private:
  template <class... Arguments>
  void add(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    each_tile_ += fmt::format(format, std::forward<Arguments>(arguments)...);
  }

  const Ints& sizes(Value value) const { return plan_.sizes[value]; }
  std::string_view type(Value value) const { return type_of(body_.type(value).dtype); }
  Indices indices(Value value) const { return named_indices(sizes(value).size()); }
  static std::string at(Value value, const Indices& indices) {
    return fmt::format("x{}({})", value, fmt::join(indices, ", "));
  }

  /// The elements that this tile has in some axes of a value.
  std::string count(Value value, const Ints& axes) const {
    const Shape& shape = body_.type(value).shape;
    int64_t fixed = 1;
    bool has_rows = false;
    for (const int64_t axis : axes) {
      fixed *= shape[axis].constant().value_or(1);
      has_rows = has_rows || !shape[axis].is_constant();
    }
    return fmt::format("{}{}U", has_rows ? "rows * " : "", fixed);
  }
  std::string count(Value value) const { return count(value, Ints::range(0, sizes(value).size())); }

  /// A loop over a value's elements, in which `statements` have their `indices`.
  std::string for_each(Value value, const std::string& statements, int unrolled = 1) const {
    return fmt::format("for_each_in_tile<{}>({}, [&](unsigned e) {{\n{}{}}});\n", unrolled,
                       count(value), define_indices(indices(value), "e", sizes(value)), statements);
  }

  void define(Value value, const std::string& element) {
    add("const auto x{} = [&]({}) -> {} {{ return {}; }};\n", value, parameters(indices(value)),
        type(value), element);
  }

  std::string in_shared(Value value) const {
    const auto [offset, pitch] = plan_.homes[value];
    Indices lines = indices(value);
    std::string place = flat_index(lines, sizes(value));
    if (pitch > 0) {
      const std::string column = lines.back();
      lines.pop_back();
      place = fmt::format("swizzled({}, {}, {})", flat_index(lines, sizes(value)), column, pitch);
    }
    return fmt::format("reinterpret_cast<{}*>(shared + {})[{}]", type(value), offset, place);
  }

  std::string in_global(Value value, int word, bool is_cut) const {
    const std::string start =
        is_cut ? fmt::format(" + first * {}", product(sizes(value)) / tiling_.forced_rows) : "";
    return fmt::format("(task.array<{}>({}){})[{}]", type(value), word, start,
                       flat_index(indices(value), sizes(value)));
  }

  /// -1 unless the loop gives the value.
  int output_word(Value value) const {
    const auto found = std::ranges::find(body_.outputs, value);
    if (found == body_.outputs.end()) return -1;
    return static_cast<int>(std::ssize(loop_.inputs) + (found - body_.outputs.begin()));
  }

  /// Stores `element` at the value's `indices`.
  std::string put(Value value, const std::string& element) const {
    std::string places;
    if (plan_.homes[value].offset >= 0) places += in_shared(value) + " = ";
    if (const int word = output_word(value); word >= 0)
      places += in_global(value, word, true) + " = ";
    return places + element + ";\n";
  }

  /// This block's part of a total's output.
  std::string partial(Value total) const {
    return fmt::format("(task.array<{}>({}) + task.block * {}LL)", type(total), output_word(total),
                       product(sizes(total)));
  }

  void add_input(int word) {
    const Value input = body_.inputs[word + 1];
    if (graph_.on_host(loop_.inputs[word])) {
      return define(input, fmt::format("task.number<{}>({})", type(input), word));
    }
    const bool is_cut = tiling_.input_axes[word] != ir::kNoAxis;
    const std::string stored = in_global(input, word, is_cut);
    if (plan_.homes[input].offset < 0) return define(input, stored);
    (is_cut ? each_tile_ : before_) +=
        for_each(input, fmt::format("{} = {};\n", in_shared(input), stored), is_cut ? 2 : 8);
    define(input, in_shared(input));
  }

  void add_node(const ir::Node& node) {
    const Value out = node.outputs[0];
    if (ir::is_view(node.primitive)) {
      if (output_word(out) >= 0) fail<InternalError>("a fused loop cannot give a view.");
      const Value in = node.inputs[0];
      return define(out, at(in, viewed_indices(node, indices(out), sizes(in), sizes(out))));
    }
    switch (node.primitive) {
      case Primitive::Constant: return define(out, literal(*node.attributes.constant));
      case Primitive::Size:
        return define(out, std::to_string(node.attributes.starts[0].constant().value()));
      case Primitive::Iota:
        each_tile_ += for_each(out, put(out, at(node.inputs[0], {}) + " + e"));
        break;
      case Primitive::Elementwise:
      case Primitive::Convert:
      case Primitive::Chain: add_map(node); break;
      case Primitive::Concatenate: add_concatenation(node); break;
      case Primitive::Reduce:
      case Primitive::ArgReduce: add_reduction(node); break;
      case Primitive::Gather: add_gather(node); break;
      case Primitive::Scatter: add_scatter(node); break;
      case Primitive::Matmul: add_product(node); break;
      default: fail<InternalError>("a fused loop cannot hold {}.", ir::describe(node));
    }
    for (const Value output : node.outputs) {
      if (plan_.homes[output].offset >= 0) define(output, in_shared(output));
    }
  }

  static std::string literal(const Array& scalar) {
    uint64_t bits = 0;
    std::memcpy(&bits, scalar.data(), size_of(scalar.dtype()));
    return fmt::format("std::bit_cast<{}>({:#x}ULL)", type_of(scalar.dtype()), bits);
  }

  void add_map(const ir::Node& node) {
    const Value out = node.outputs[0];
    const Formula formula = compile::formula_of(body_, node);
    std::string statements;
    for (int i = 0; const Value input : node.inputs) {
      statements += fmt::format("const auto v{} = {};\n", i++,
                                at(input, broadcast_indices(indices(out), sizes(input))));
    }
    statements += terms_source(formula);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      statements +=
          put(node.outputs[i], fmt::format("v{}", formula.inputs + formula.results[i].term));
    }
    each_tile_ += for_each(out, statements);
  }

  void add_concatenation(const ir::Node& node) {
    const int64_t axis = node.attributes.axes[0];
    int64_t start = 0;
    for (const Value part : node.inputs) {
      each_tile_ +=
          for_each(part, fmt::format("const auto v = {};\ni{} += {};\n{}", at(part, indices(part)),
                                     axis, start, put(node.outputs[0], "v")));
      start += sizes(part)[axis];
    }
  }

  void add_reduction(const ir::Node& node) {
    const Value in = node.inputs[0];
    const Value out = node.outputs[0];
    const int rank = sizes(in).size();
    const bool finds_position = node.primitive == Primitive::ArgReduce;
    Ints reduced;
    Ints lengths;
    Indices kept_names;
    Indices reduced_names;
    for (int axis = 0; axis < rank; ++axis) {
      const bool is_reduced =
          finds_position ? axis == rank - 1 : node.attributes.axes.contains(axis);
      (is_reduced ? reduced_names : kept_names).push_back(indices(in)[axis]);
      if (!is_reduced) continue;
      reduced.push_back(axis);
      lengths.push_back(sizes(in)[axis]);
    }
    const std::string combiner = combiner_source(node.attributes.combiner);
    const std::string value = at(in, indices(in));
    const std::string element = fmt::format(
        "[&](unsigned r, unsigned e) {{\n{}{}return {};\n}}",
        define_indices(kept_names, "r", sizes(out)), define_indices(reduced_names, "e", lengths),
        finds_position ? fmt::format("FirstEntry::of<{}>({}, e)", combiner, value) : value);
    const int64_t results = product(sizes(out));
    if (plan_.is_total[out]) {
      before_ +=
          fmt::format("Totals<{}, {}, {}, {}> total{};\n", combiner, type(out), results,
                      std::bit_floor<uint64_t>(std::max<int64_t>(kThreads / results, 1)), out);
      after_ += fmt::format("total{}.store({}, shared);\n", out, partial(out));
      return add("total{}.add({}, {});\n", out, count(in, reduced), element);
    }
    // As many lanes as the block has to spare, and enough that none has a long sum.
    const int64_t length = product(lengths);
    const int64_t lanes =
        reduced.contains(rank - 1) ? length : std::min(kThreads / results, length);
    add("reduce_in_tile<{}, {}>({}, {}, {}, [&](unsigned r, auto v) {{\n{}{}}});\n",
        finds_position ? "FirstEntry" : fmt::format("Total<{}, {}>", combiner, type(out)),
        std::min(threads_for(std::max(lanes, length / kMostOfLane)), kWarpSize), count(out), length,
        element, define_indices(indices(out), "r", sizes(out)), put(out, "v"));
  }

  /// The row of a gather's or a scatter's table that an index picks, or -1.
  std::string picked_row(const ir::Node& node, const Indices& position) {
    const auto word = task_.operands + task_.sizes + 2 * task_.faults.size();
    task_.faults.push_back(index_fault_site(node.primitive, node.attributes.origin));
    return fmt::format("checked_row_at({}, {}, task.reporter({}))", at(node.inputs[1], position),
                       sizes(node.inputs[0])[node.attributes.axes[0]], word);
  }

  void add_gather(const ir::Node& node) {
    const Value out = node.outputs[0];
    Indices place = indices(out);
    const auto rest = place.begin() + sizes(node.inputs[1]).size();
    const std::string row = picked_row(node, Indices(place.begin(), rest));
    place.insert(place.erase(place.begin() + node.attributes.axes[0], rest), "row");
    each_tile_ += for_each(out, fmt::format("const int64_t row = {};\n{}", row,
                                            put(out, fmt::format("row < 0 ? {}{{}} : {}", type(out),
                                                                 at(node.inputs[0], place)))));
  }

  /// Each element looks through the indices of its own table.
  void add_scatter(const ir::Node& node) {
    const Value out = node.outputs[0];
    const int64_t axis = node.attributes.axes[0];
    const Ints& all = sizes(node.inputs[1]);
    const Ints lengths(all.begin() + axis, all.end());
    const Indices own = indices(out);
    const Indices listed = named_indices(lengths.size(), "j");
    Indices position(own.begin(), own.begin() + axis);
    position.insert(position.end(), listed.begin(), listed.end());
    const std::string row = picked_row(node, position);
    position.insert(position.end(), own.begin() + axis + 1, own.end());
    each_tile_ += for_each(out, fmt::format(R"(auto v = {};
#pragma unroll 1
for (unsigned j = 0; j < {}; ++j) {{
{}if ({} == {}) v = combine<{}>({}, v);
}}
{})",
                                            at(node.inputs[0], own), product(lengths),
                                            define_indices(listed, "j", lengths), row, own[axis],
                                            combiner_source(node.attributes.combiner),
                                            at(node.inputs[2], position), put(out, "v")));
  }

  /// Statements that finish the sum `v`, as the kernel of a whole product does.
  std::string epilogue(const ir::Node& node) const {
    const Epilogue& with = node.attributes.epilogue;
    const auto* next = &node.inputs[1];
    const auto operand = [&](const Indices& place) { return at(*++next, place); };
    std::string statements;
    if (with.scale) statements += fmt::format("v *= {};\n", operand({}));
    if (with.bias) statements += fmt::format("v += {};\n", operand({"i1"}));
    if (with.addend) {
      statements +=
          fmt::format("v = {} {} v;\n", operand({"i0", "i1"}), with.subtracts ? '-' : '+');
    }
    if (with.relu) statements += "v = apply<Opcode::Relu>(v);\n";
    if (with.gate)
      statements += fmt::format("v = apply<Opcode::Gate>({}, v);\n", operand({"i0", "i1"}));
    return statements;
  }

  void add_product(const ir::Node& node) {
    const Value a = node.inputs[0];
    const Value b = node.inputs[1];
    const Value out = node.outputs[0];
    const int64_t height = sizes(out)[0];
    const int64_t columns = sizes(out)[1];
    const int64_t panel = plan_.is_total[out] ? columns : std::min(columns, TilePlan::kPanel);
    const std::string sums = WarpGrid(height, panel).source(node.attributes.is_exact);
    if (plan_.is_total[out]) {
      before_ += fmt::format("{} total{};\n", sums, out);
      after_ += fmt::format(
          "total{0}.for_each({1}, {2}, [&](unsigned i0, unsigned i1, float v) {{ {3}[i0 * {2} + "
          "i1] = v; }});\n",
          out, height, columns, partial(out));
      return add("total{}.add({}, rows, {}, x{}, x{});\n", out, height, columns, a, b);
    }
    add(R"(#pragma unroll 1
for (unsigned left = 0; left < {0}; left += {1}) {{
const unsigned columns = min({0} - left, {1}U);
{2} sums;
sums.add(rows, {3}, columns, x{4}, [&](unsigned k, unsigned j) {{ return x{5}(k, left + j); }});
sums.for_each(rows, columns, [&](unsigned i0, unsigned i1, float v) {{
i1 += left;
{6}{7}}});
}}
)",
        columns, panel, sums, sizes(b)[0], a, b, epilogue(node), put(out, "v"));
  }

  const ir::Graph& graph_;
  const ir::Node& loop_;
  const ir::Graph& body_;
  const ir::Tiling& tiling_;
  const TilePlan plan_;
  Task task_;
  /// The statements before the loop, in it, and after it.
  std::string before_;
  std::string each_tile_;
  std::string after_;
};

}  // namespace

Task tiled_task(const ir::Graph& graph, const ir::Node& node) {
  return LoopWriter(graph, node).run();
}

}  // namespace plait::cuda
