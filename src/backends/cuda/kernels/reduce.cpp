// Totals, the positions of extremes, and running totals.
#include "backends/cuda/kernels/launch.h"
#include "backends/cuda/kernels/source.h"

namespace plait::cuda {
namespace {

using runtime::Operation;

Kernel reduce_over(Gpu& gpu, const Operation& operation, const char* file, Ints reduced) {
  const Layout& in = operation.inputs[0];
  Ints kept;
  for (int axis = 0; axis < in.rank(); ++axis) {
    if (!reduced.contains(axis)) kept.push_back(axis);
  }
  std::ranges::stable_sort(reduced, std::greater(),
                           [&](int64_t axis) { return std::abs(in.strides[axis]); });
  const ReduceArguments arguments{{}, nullptr, axes_of(in, kept), axes_of(in, reduced)};
  const bool is_length_inner = arguments.kept.rank == 0 || std::abs(arguments.reduced.strides[0]) <
                                                               std::abs(arguments.kept.strides[0]);
  const Reduction reduction(
      gpu.module(file, define_combining(operation.attributes.combiner, in.dtype)), "reduce",
      count_of(arguments.kept), count_of(arguments.reduced), is_length_inner);
  return {[=](Operands operands, std::byte* scratch) {
            ReduceArguments bound = arguments;
            bound.in = operands[0];
            reduction(bound, operands[1], scratch);
          },
          reduction.scratch_bytes()};
}

Kernel prepare_reduce(Gpu& gpu, const Operation& operation) {
  return reduce_over(gpu, operation, "reduce", operation.attributes.axes);
}

Kernel prepare_arg_reduce(Gpu& gpu, const Operation& operation) {
  return reduce_over(gpu, operation, "arg_reduce", {operation.inputs[0].rank() - 1});
}

Kernel prepare_cumulative(Gpu& gpu, const Operation& operation) {
  // A line up to this long is one lane's, and so has the CPU's bits.
  constexpr int64_t kLeastPiece = 128;
  const Layout& in = operation.inputs[0];
  const Lines lines = lines_of(in);
  const int lanes = threads_for(divide_up(lines.length, kLeastPiece));
  const Grid grid = grid_of(lines.length == 0 ? 0 : divide_up(lines.count, kThreads / lanes));
  const auto scan = gpu.module("scan", define_combining(operation.attributes.combiner, in.dtype))
                        .function("scan");
  return {[=](Operands operands, std::byte* /*scratch*/) {
    ScanArguments arguments{lines, lanes, operands[1]};
    arguments.in.data = operands[0];
    scan(grid, arguments);
  }};
}

}  // namespace

void add_reduce_kernels(KernelTable& table) {
  using enum ir::Primitive;
  table.insert({{Reduce, prepare_reduce},
                {ArgReduce, prepare_arg_reduce},
                {Cumulative, prepare_cumulative}});
}

}  // namespace plait::cuda
