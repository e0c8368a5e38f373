// Gather and scatter. Indices that repeat are brought together by a sort, so no float is ever
// added atomically, and a run gives the same bits every time.
#include "backends/cuda/kernels/launch.h"
#include "backends/cuda/kernels/source.h"
#include "core/fail.h"

namespace plait::cuda {
namespace {

using runtime::Operation;

/// The launch of a kernel of gather.cuh that reads indices.
class IndexWalk {
 public:
  IndexWalk(Gpu& gpu, const Operation& operation, const char* kernel,
            const MapArguments<3>& arguments)
      : queue_(&gpu.queue),
        function_(gpu.module("gather").function(kernel)),
        arguments_(arguments),
        site_(index_fault_site(operation.primitive, operation.origin)) {}

  void operator()(Operands operands, std::byte* /*scratch*/) const {
    MapArguments<3> bound = arguments_;
    for (int i = 0; i < 3; ++i) bound.operands[i].data = operands[i];
    bound.reporter = Faults::of_this_thread(*queue_).watch(site_);
    function_(grid_for_each(bound.count), bound);
  }

 private:
  Queue* queue_;
  Module::Function function_;
  MapArguments<3> arguments_;
  std::shared_ptr<const FaultSite> site_;
};

Kernel prepare_gather(Gpu& gpu, const Operation& operation) {
  const Layout& table = operation.inputs[0];
  const Layout& indices = operation.inputs[1];
  const Layout& out = operation.output();
  const int picked = operation.axis();
  // The indices of empty rows are still checked.
  const bool is_empty = out.count() == 0;
  auto arguments =
      map_over<3>(is_empty ? indices.sizes : out.sizes, 3, [&](size_t operand, int axis) {
        const int in_row = axis - indices.rank();
        if (operand == 2) return byte_stride(out, axis);
        if (operand == 1) return in_row < 0 ? byte_stride(indices, axis) : 0;
        return axis < picked ? byte_stride(table, axis)
               : in_row < 0  ? 0
                             : byte_stride(table, picked + 1 + in_row);
      });
  arguments.selector = is_empty ? 0 : static_cast<int>(size_of(out.dtype));
  arguments.length = table.sizes[picked];
  arguments.stride = byte_stride(table, picked);
  return {IndexWalk(gpu, operation, "gather", arguments)};
}

/// Checks indices, and sorts their positions by the rows that they pick.
class Grouping {
 public:
  /// `rows` are the sizes of a table, up to the axis that is picked from.
  Grouping(Gpu& gpu, const Operation& operation, const Layout& indices, const Ints& rows)
      : count_(indices.count()),
        locate_(gpu, operation, "locate", walk_of(indices, rows)),
        sort_(prepare_sort(gpu, Layout::contiguous(DType::Int64, {count_}), count_, false)),
        rows_at_(take_scratch(scratch_bytes_, count_ * int64_t{sizeof(int64_t)})),
        order_at_(take_scratch(scratch_bytes_, count_ * int64_t{sizeof(int64_t)})),
        sort_at_(take_scratch(scratch_bytes_, sort_.scratch_bytes)) {}

  int64_t scratch_bytes() const { return scratch_bytes_; }

  GroupArguments operator()(std::byte* indices, std::byte* out, std::byte* scratch) const {
    std::byte* rows = scratch + rows_at_;
    std::byte* order = scratch + order_at_;
    locate_(std::array<std::byte*, 3>{nullptr, indices, rows}.data(), nullptr);
    sort_.run(std::array{rows, order}.data(), scratch + sort_at_);
    return {count_, reinterpret_cast<int64_t*>(rows), reinterpret_cast<int64_t*>(order), out};
  }

 private:
  static MapArguments<3> walk_of(const Layout& indices, const Ints& rows) {
    const Layout tables = Layout::contiguous(DType::UInt8, rows);
    const Layout out = Layout::contiguous(DType::Int64, indices.sizes);
    auto arguments = map_over<3>(indices.sizes, 3, [&](size_t operand, int axis) {
      if (operand == 0) return axis + 1 < rows.size() ? byte_stride(tables, axis) : 0;
      return byte_stride(operand == 1 ? indices : out, axis);
    });
    arguments.length = rows.back();
    return arguments;
  }

  int64_t count_;
  IndexWalk locate_;
  Kernel sort_;
  int64_t scratch_bytes_ = 0;
  int64_t rows_at_;
  int64_t order_at_;
  int64_t sort_at_;
};

Kernel prepare_last_equal(Gpu& gpu, const Operation& operation) {
  const Grouping group(gpu, operation, operation.inputs[0],
                       {operation.sizes(operation.attributes.starts[0])});
  const auto last_equal = gpu.module("gather").function("last_equal");
  return {[=](Operands operands, std::byte* scratch) {
            const GroupArguments arguments = group(operands[0], operands[1], scratch);
            last_equal(grid_for_each(arguments.count), arguments);
          },
          group.scratch_bytes()};
}

Kernel prepare_scatter(Gpu& gpu, const Operation& operation) {
  const Layout& indices = operation.inputs[1];
  const Layout& updates = operation.inputs[2];
  const Layout& out = operation.output();
  const Kernel start = prepare_start(gpu, operation);
  const Grouping group(gpu, operation, indices,
                       Ints(out.sizes.begin(), out.sizes.begin() + operation.axis() + 1));
  const auto scatter =
      gpu.module("scatter", define_combining(operation.attributes.combiner, out.dtype))
          .function("scatter");
  const Axes rows = axes_of(updates, Ints::range(0, indices.rank()));
  const Axes columns = axes_of(updates, Ints::range(indices.rank(), updates.rank()));
  return {[=, width = count_of(columns)](Operands operands, std::byte* scratch) {
            start.run(operands, nullptr);
            GroupArguments arguments = group(operands[1], operands[3], scratch);
            arguments.columns = width;
            arguments.updates = operands[2];
            arguments.update_rows = rows;
            arguments.update_columns = columns;
            scatter(grid_for_each(arguments.count * width), arguments);
          },
          group.scratch_bytes()};
}

}  // namespace

std::shared_ptr<const FaultSite> index_fault_site(ir::Primitive primitive,
                                                  std::shared_ptr<const ir::Origin> origin) {
  const char* op = primitive == ir::Primitive::Scatter ? "scatter" : "take";
  return std::make_shared<const FaultSite>(
      FaultSite{[op](int64_t index, int64_t length) { fail_on_index(op, index, length); },
                std::move(origin)});
}

void add_gather_kernels(KernelTable& table) {
  using enum ir::Primitive;
  table.insert(
      {{Gather, prepare_gather}, {Scatter, prepare_scatter}, {LastEqual, prepare_last_equal}});
}

}  // namespace plait::cuda
