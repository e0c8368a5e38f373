// Sorting, and the largest of each line, which is a sort that drops what cannot be among them.
#include "backends/cuda/kernels/launch.h"
#include "backends/cuda/kernels/source.h"

namespace plait::cuda {
namespace {

Kernel prepare_positions(Gpu& gpu, const runtime::Operation& operation) {
  return prepare_sort(gpu, operation.inputs[0], operation.output().sizes.back(),
                      operation.primitive == ir::Primitive::ArgLargest);
}

}  // namespace

Kernel prepare_sort(Gpu& gpu, const Layout& in, int64_t kept, bool is_descending) {
  Module& module = gpu.module("sort", define_type(in.dtype));
  const auto sort_runs = module.function("sort_runs");
  const auto merge_runs = module.function("merge_runs");
  const Lines lines = lines_of(in);
  const int64_t count = kept == 0 ? 0 : in.count();
  const auto run = [=](Operands operands, std::byte* scratch) {
    // Passes write to the two halves of the scratch space in turn.
    auto* spare = reinterpret_cast<SortEntry*>(scratch);
    SortArguments pass{lines, int{is_descending}, kept, kFirstRun, nullptr, spare};
    pass.in.data = operands[0];
    const auto end_if_whole = [&](int64_t made) {
      if (made >= lines.length) pass.out = reinterpret_cast<int64_t*>(operands[1]);
    };
    end_if_whole(pass.run);
    sort_runs(grid_for_each(count), pass);
    for (; count > 0 && pass.out == nullptr; pass.run *= 2) {
      pass.from = std::exchange(pass.to, pass.to == spare ? spare + count : spare);
      end_if_whole(2 * pass.run);
      const int64_t entries = divide_up(lines.length, pass.run) * std::min(pass.run, kept);
      merge_runs(grid_for_each(lines.count * entries), pass);
    }
  };
  return {run, lines.length > kFirstRun ? 2 * count * int64_t{sizeof(SortEntry)} : 0};
}

void add_sort_kernels(KernelTable& table) {
  using enum ir::Primitive;
  table.insert({{Argsort, prepare_positions}, {ArgLargest, prepare_positions}});
}

}  // namespace plait::cuda
