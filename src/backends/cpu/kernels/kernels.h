// The CPU kernels. Each is prepared once for concrete layouts, then run on any number of buffers.
#pragma once

#include <span>

#include "backends/cpu/kernels/block_chain.h"
#include "core/kernel.h"
#include "core/opcode.h"
#include "plait/array.h"

namespace plait::cpu {

// Throughout, `workers` is the most threads that the kernel may use, and the output is contiguous
// unless its layout is a parameter.

/// Inputs broadcast to `out`, which may be the very memory of an input with its layout.
Kernel prepare_elementwise(Opcode opcode, std::span<const Layout> inputs, const Layout& out,
                           int workers);

/// Copies, converting the dtype if it differs. Floats saturate into integers, and NaN gives 0.
Kernel prepare_copy(const Layout& in, const Layout& out, int workers);

/// Writes `start`, `start + 1`, ... as int64. Its input is the scalar `start`.
Kernel prepare_iota(int64_t count);

/// Sets `count` elements to the value that `combiner` leaves others unchanged with.
void fill_identity(Combiner combiner, DType dtype, std::byte* out, int64_t count);

Kernel prepare_reduce(Combiner combiner, const Layout& in, const Ints& axes, int workers);

// These three work along the last axis. NaN is the extreme of either kind, and sorts last.
Kernel prepare_arg_reduce(Combiner combiner, const Layout& in, int workers);
Kernel prepare_argsort(const Layout& in, int workers);
Kernel prepare_cumulative(Combiner combiner, const Layout& in, int workers);
/// The positions of the `k` largest along the last axis, the largest first. NaN is larger than all.
Kernel prepare_arg_largest(const Layout& in, int64_t k, int workers);

/// (B..., N, R...) at int64 indices (B..., I...) gives (B..., I..., R...). Indices from -N to N - 1
/// are valid; any other throws `IndexError`.
Kernel prepare_gather(const Layout& table, const Layout& indices, int batch_rank, int workers);

/// For each of a list of indices into `length` rows, the position of the last that picks its row.
Kernel prepare_last_equal(const Layout& indices, int64_t length);
/// The inverse of a gather: combines `updates`, in order, into a copy of `table`, or into `table`
/// itself if that is the output.
Kernel prepare_scatter(Combiner combiner, const Layout& table, const Layout& indices,
                       const Layout& updates, int batch_rank, int workers);

/// With a whole epilogue and the result.
inline constexpr int kMostProductOperands = 9 + Formula::kMostOperands;

/// (B..., M, K) times (B..., K, N).
Kernel prepare_matmul(const Layout& a, const Layout& b, Epilogue epilogue, int workers);

/// Packing cuts a (K, N) matrix into panels of this many columns: (panels, K, width).
int64_t panel_width(DType dtype);
Kernel prepare_pack(const Layout& b, int workers);
/// (M, K) times a packed (K, N).
Kernel prepare_packed_matmul(const Layout& a, int64_t n, Epilogue epilogue, int workers,
                             const BlockChain& chain = {});

/// Roughly how long one core takes to multiply (m, k) by (k, n).
double matmul_nanoseconds(int64_t m, int64_t k, int64_t n);

/// Does nothing but float32 multiply-adds in registers, and gives how many flops that was.
int64_t spin_multiply_adds(int64_t iterations);

/// Tiles whose row count is a multiple of this keep the matrix kernel's registers full.
inline constexpr int64_t kMatmulRowStep = 24;

}  // namespace plait::cpu
