// The host's side of the GPU's kernels. Each family's file says which primitives it serves.
#pragma once

#include <map>

#include "backends/cuda/device/arguments.h"
#include "backends/cuda/driver/faults.h"
#include "backends/cuda/driver/modules.h"
#include "backends/cuda/kernels/library_products.h"
#include "core/kernel.h"
#include "runtime/operation.h"

namespace plait::cuda {

/// What kernels are made with and run on. It lasts as long as the process.
struct Gpu {
  explicit Gpu(int index);

  /// The module of a file of device/, after the `definitions` that it needs.
  Module& module(std::string_view file, std::string_view definitions = "");

  Queue queue;
  Modules modules;
  LibraryProducts library_products;
};

using PrepareKernel = Kernel (*)(Gpu& gpu, const runtime::Operation& operation);
using KernelTable = std::map<ir::Primitive, PrepareKernel>;

void add_elementwise_kernels(KernelTable& table);
void add_reduce_kernels(KernelTable& table);
void add_sort_kernels(KernelTable& table);
void add_gather_kernels(KernelTable& table);
void add_window_kernels(KernelTable& table);
void add_product_kernels(KernelTable& table);

/// The kernel of a node that has a launch to itself.
Kernel prepare_alone(Gpu& gpu, const runtime::Operation& operation);
bool has_kernel(ir::Primitive primitive);

/// Tells the simulator where the nodes' operands and the kernel's scratch space end. With a real
/// driver it gives `kernel` back.
Kernel within_bounds(Queue& queue, std::span<const runtime::Operation> operations, Kernel kernel);

/// For a node that reads indices.
std::shared_ptr<const FaultSite> index_fault_site(ir::Primitive primitive,
                                                  std::shared_ptr<const ir::Origin> origin);

// What some families are made of by others. Operands are as for the CPU's kernels of these names.

Kernel prepare_copy(Gpu& gpu, const Layout& in, const Layout& out);
/// Takes a node's operands, and copies its first input to its output unless that has its memory.
Kernel prepare_start(Gpu& gpu, const runtime::Operation& operation);
/// The positions of the first `kept` of each line, with ties in their order.
Kernel prepare_sort(Gpu& gpu, const Layout& in, int64_t kept, bool is_descending);
/// For `kAttend` and `kAttendBack`.
Kernel prepare_attention(Gpu& gpu, const runtime::Operation& operation);
/// Gives `kernel` copies of those of its first `count` inputs that are not contiguous.
Kernel on_contiguous(Gpu& gpu, const runtime::Operation& operation, size_t count, Kernel kernel);

}  // namespace plait::cuda
