#include "backends/cuda/kernels/kernels.h"

namespace plait::cuda {
namespace {

const KernelTable& kernel_table() {
  static const auto* const table = [] {
    auto* made = new KernelTable;
    for (const auto add : {add_elementwise_kernels, add_reduce_kernels, add_sort_kernels,
                           add_gather_kernels, add_window_kernels, add_product_kernels}) {
      add(*made);
    }
    return made;
  }();
  return *table;
}

}  // namespace

Kernel prepare_alone(Gpu& gpu, const runtime::Operation& operation) {
  return kernel_table().at(operation.primitive)(gpu, operation);
}

bool has_kernel(ir::Primitive primitive) { return kernel_table().contains(primitive); }

Kernel within_bounds(Queue& queue, std::span<const runtime::Operation> operations, Kernel kernel) {
  if (!api::driver().is_simulated()) return kernel;
  std::vector<Range> extents;
  for (const runtime::Operation& operation : operations) {
    for (const Layout& input : operation.inputs) extents.push_back(byte_extent(input));
    for (const Layout& output : operation.outputs) extents.push_back(byte_extent(output));
  }
  const auto run = [&queue, extents, kernel](Operands operands, std::byte* scratch) {
    std::vector<uint64_t> ranges;
    const auto allow = [&](const std::byte* first, Range extent) {
      const auto address = reinterpret_cast<uint64_t>(first);
      ranges.insert(ranges.end(), {address + extent.begin, address + extent.end});
    };
    for (size_t i = 0; i < extents.size(); ++i) allow(operands[i], extents[i]);
    allow(scratch, {0, kernel.scratch_bytes});
    allow(Faults::of_this_thread(queue).record(), {0, sizeof(Fault)});
    const LaunchBounds bounds(ranges);
    kernel.run(operands, scratch);
  };
  return {run, kernel.scratch_bytes};
}

}  // namespace plait::cuda
