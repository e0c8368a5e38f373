// The tasks of single nodes. Their sizes are arguments, so like nodes have the same code.
#include <fmt/format.h>

#include "backends/cuda/kernels/launch.h"
#include "backends/cuda/kernels/source.h"
#include "backends/cuda/tasks/task.h"
#include "compile/formulas.h"
#include "compile/rewriter.h"

namespace plait::cuda {
namespace {

using ir::Primitive;
using ir::Value;
using runtime::Operation;

/// The pairs of indices that a search may compare: some ten microseconds' worth.
constexpr int64_t kMostCompared = int64_t{1} << 26;

/// Appends the strides, in elements, of an operand that broadcasts to `rank` axes.
void add_strides(std::vector<int64_t>& words, const Layout& layout, int rank) {
  for (int axis = 0; axis < rank; ++axis) {
    words.push_back(byte_stride(layout, axis, rank) / size_of(layout.dtype));
  }
}

int64_t blocks_for_warps(int64_t warps) { return grid_for_each(warps * kWarpSize).blocks; }

class TaskWriter {
 public:
  TaskWriter(const ir::Graph& graph, const ir::Node& node, Inputs inputs)
      : graph_(graph),
        node_(node),
        inputs_(inputs),
        out_(graph.type(node.outputs[0])),
        type_(type_of(out_.dtype)),
        task_{.operands = static_cast<int>(node.inputs.size() + node.outputs.size())} {}

  Task map() && {
    const int rank = out_.rank();
    std::vector<size_t> strided;
    std::string values;
    for (size_t i = 0; i < node_.inputs.size(); ++i) {
      const Value input = node_.inputs[i];
      const ir::Type& type = graph_.type(input);
      std::string index = "0";
      if (is_dense(input) && identical(product(type.shape), product(out_.shape))) {
        index = "i";
      } else if (product(type.shape).constant() != 1) {
        strided.push_back(i);
        index =
            fmt::format("at.offset({})", size_word(1 + rank * static_cast<int>(strided.size())));
      }
      values += graph_.on_host(input) ? fmt::format("const auto v{} = task.number<{}>({});\n", i,
                                                    type_of(type.dtype), i)
                                      : fmt::format("const auto v{} = task.array<{}>({})[{}];\n", i,
                                                    type_of(type.dtype), i, index);
    }
    if (node_.primitive == Primitive::Iota) {
      values += "task.array<int64_t>(1)[i] = v0 + i;\n";
    } else {
      const Formula formula = compile::formula_of(graph_, node_);
      values += terms_source(formula);
      for (int operand = formula.inputs; const Formula::Result& result : formula.results) {
        values += fmt::format("task.array<{}>({})[i] = v{};\n", type_of(result.dtype), operand++,
                              formula.inputs + result.term);
      }
    }
    task_.body = for_each_element(strided.empty() ? values : position(rank) + values);
    task_.sizes = 1 + (strided.empty() ? 0 : rank * static_cast<int>(1 + strided.size()));
    task_.measure = [strided, rank](const Operation& operation) {
      const Layout& out = operation.output();
      Task::Extent extent{grid_for_each(out.count()).blocks, {out.count()}};
      if (!strided.empty())
        extent.sizes.insert(extent.sizes.end(), out.sizes.begin(), out.sizes.end());
      for (const size_t i : strided) add_strides(extent.sizes, operation.inputs[i], rank);
      return extent;
    };
    return std::move(task_);
  }

  /// One thread takes each result, so the first axis must be short, as that of blocks' totals is.
  std::optional<Task> reduce() && {
    const Value input = node_.inputs[0];
    if (node_.attributes.axes != Ints{0} || !is_dense(input) ||
        !proven(graph_.type(input).shape[0] <= kMostPartials)) {
      return std::nullopt;
    }
    task_.body = for_each_element(fmt::format(
        R"(using Reducer = Total<{0}, {1}>;
auto total = Reducer::empty();
#pragma unroll 8
for (int row = 0; row < task.number(3); ++row) {{
total = Reducer::merge(total, task.array<{1}>(0)[row * task.number(2) + i]);
}}
task.array<{1}>(1)[i] = total;
)",
        combiner_source(node_.attributes.combiner), type_));
    task_.headers = {"reduction"};
    task_.sizes = 2;
    task_.measure = [](const Operation& operation) {
      const int64_t results = operation.output().count();
      return Task::Extent{grid_for_each(results).blocks, {results, operation.inputs[0].sizes[0]}};
    };
    return std::move(task_);
  }

  std::optional<Task> gather() && {
    if (!picks_whole_rows() || !is_dense(node_.inputs[0])) return std::nullopt;
    task_.sizes = 3;
    task_.body = for_each_element(fmt::format(
        R"(int64_t position = i;
const int64_t column = peel(position, task.number(4));
const int64_t row = checked_row_at(task.array<int64_t>(1)[position], task.number(5), task.reporter(6));
task.array<{0}>(2)[i] = row < 0 ? {0}{{}} : task.array<{0}>(0)[row * task.number(4) + column];
)",
        type_));
    task_.measure = [](const Operation& operation) {
      const Layout& table = operation.inputs[0];
      const int64_t count = operation.output().count();
      return Task::Extent{grid_for_each(count).blocks,
                          {count, runtime::row_of(table).count(), table.sizes[0]}};
    };
    return std::move(*this).checking_indices();
  }

  std::optional<Task> scatter() && {
    if (!picks_whole_rows()) return std::nullopt;
    const int rank = graph_.type(node_.inputs[2]).rank();
    task_.sizes = 4 + 2 * rank;
    task_.body = fmt::format(
        R"(const IndexSearch search{{task.array<int64_t>(1), task.number<int>(4), task.number(5)}};
task.for_each<kWarpSize>(search.count * task.number(7), [&](int64_t position) {{
const int64_t column = peel(position, task.number(7)) * kWarpSize * kScatteredByLane + threadIdx.x % kWarpSize;
const int64_t row = checked_row_at(search.indices[position], search.length, task.reporter({0}));
if (row < 0 || search.first_for(row) != position) return;
search.scatter<{1}>(task.array<{2}>(3), row, position, column, task.number(6), [&](int64_t i) {{
return task.array<{2}>(2)[Position<{3}>(task, 8, i).offset({4})];
}});
}});
)",
        size_word(task_.sizes), combiner_source(node_.attributes.combiner), type_, rank, 8 + rank);
    task_.measure = [rank](const Operation& operation) -> std::optional<Task::Extent> {
      const Layout& updates = operation.inputs[2];
      const int64_t count = operation.inputs[1].count();
      const int64_t columns = runtime::row_of(operation.output()).count();
      const int64_t warps = divide_up(columns, int64_t{kWarpSize} * kScatteredByLane);
      if (count > 0 && count * warps > kMostCompared / count) return std::nullopt;
      Task::Extent extent{blocks_for_warps(count * warps),
                          {count, operation.output().sizes[0], columns, warps}};
      extent.sizes.insert(extent.sizes.end(), updates.sizes.begin(), updates.sizes.end());
      add_strides(extent.sizes, updates, rank);
      return extent;
    };
    task_.may_decline = task_.updates_first_input = true;
    return std::move(*this).checking_indices();
  }

  std::optional<Task> last_equal() && {
    if (!is_dense(node_.inputs[0])) return std::nullopt;
    task_.sizes = 2;
    task_.body =
        R"(const IndexSearch search{task.array<int64_t>(0), task.number<int>(2), task.number(3)};
task.for_each<kWarpSize>(search.count, [&](int64_t position) {
const int64_t row = checked_row_at(search.indices[position], search.length, task.reporter(4));
const int64_t last = search.last_for(row);
if (threadIdx.x % kWarpSize == 0) task.array<int64_t>(1)[position] = last;
});
)";
    task_.measure = [](const Operation& operation) -> std::optional<Task::Extent> {
      const int64_t count = operation.output().count();
      if (count > 0 && count > kMostCompared / count) return std::nullopt;
      return Task::Extent{blocks_for_warps(count),
                          {count, operation.sizes(operation.attributes.starts[0])}};
    };
    task_.may_decline = true;
    return std::move(*this).checking_indices();
  }

 private:
  int size_word(int i) const { return task_.operands + i; }

  /// Whether its elements lie in order, with no gaps, at every size.
  bool is_dense(Value value) const {
    if (compile::is_strided(graph_, value)) return false;
    const ir::Node* source = graph_.producer(compile::base_of(graph_, value));
    if (source == nullptr) return inputs_ == Inputs::Contiguous;
    const auto& constant = source->attributes.constant;
    return constant == nullptr || constant->layout().is_contiguous();
  }

  /// Rows must have elements, since only their threads check the indices.
  bool picks_whole_rows() const {
    const Shape& table = graph_.type(node_.inputs[0]).shape;
    return node_.attributes.axes[0] == 0 && is_dense(node_.inputs[1]) &&
           proven(product(Shape(table.begin() + 1, table.end())) > 0);
  }

  std::string for_each_element(const std::string& statements) const {
    return fmt::format("task.for_each(task.number({}), [&](int64_t i) {{\n{}}});\n", size_word(0),
                       statements);
  }

  std::string position(int rank) const {
    return fmt::format("const Position<{}> at(task, {}, i);\n", rank, size_word(1));
  }

  Task checking_indices() && {
    task_.headers = {"indices"};
    task_.faults = {index_fault_site(node_.primitive, node_.attributes.origin)};
    return std::move(task_);
  }

  const ir::Graph& graph_;
  const ir::Node& node_;
  Inputs inputs_;
  const ir::Type& out_;
  std::string_view type_;
  Task task_;
};

}  // namespace

std::optional<Task> task_of(const ir::Graph& graph, const ir::Node& node, Inputs inputs) {
  if (node.primitive == Primitive::Tiled) return tiled_task(graph, node);
  if (!node.attributes.graphs.empty() || graph.on_host(node.outputs[0])) return std::nullopt;
  const auto writer = [&] { return TaskWriter(graph, node, inputs); };
  switch (node.primitive) {
    case Primitive::Elementwise:
      return fits_chain(graph, node) ? std::optional(writer().map()) : std::nullopt;
    case Primitive::Chain:
    case Primitive::Convert:
    case Primitive::Iota: return writer().map();
    case Primitive::Reduce: return writer().reduce();
    case Primitive::Gather: return writer().gather();
    case Primitive::Scatter: return writer().scatter();
    case Primitive::LastEqual: return writer().last_equal();
    default: return std::nullopt;
  }
}

}  // namespace plait::cuda
