// Products of matrices with fewer bits than float32. Packed ones have panels of float32's width.
#pragma once

#include "backends/cpu/kernels/kernels.h"
#include "ir/primitive.h"

namespace plait::cpu {

/// Whether this processor has the kernels for bfloat16.
bool multiplies_pairs();

/// Rounds a float32 (K, N) to bfloat16, as (panels, K / 2, width) pairs.
Kernel prepare_pair_pack(const Layout& b, int workers);
/// As `prepare_matmul`, with the operands rounded to bfloat16. Each matrix of both has adjacent
/// elements along its rows or its columns.
Kernel prepare_pair_matmul(const Layout& a, const Layout& b, Epilogue epilogue, int workers);
Kernel prepare_packed_pair_matmul(const Layout& a, int64_t n, Epilogue epilogue, int workers,
                                  const BlockChain& chain);

/// As `prepare_matmul` of two such matrices, for any processor, with only `b` rounded.
Kernel prepare_rounding_matmul(const Layout& a, const Layout& b, Epilogue epilogue, int workers);

/// An int8 (K, N), as (panels, 1 + K / 4, width) words.
Kernel prepare_integer_pack(const Layout& b, int workers);
/// An int8 (M, K) with adjacent columns, times that. `out` is int32, or that as float32.
Kernel prepare_integer_matmul(const Layout& a, const Layout& out, int workers);

/// The words that a quantised matrix takes once it is packed.
int64_t quantised_words(int64_t rows, int64_t columns, const ir::Coding& coding);
/// From codes (K, N) of one byte, float32 zeros and scales (groups, N), and each row's group as
/// int64. It throws `IndexError` for a group that there is not.
Kernel prepare_quantised_pack(std::span<const Layout> inputs, const ir::Coding& coding,
                              int workers);
/// A float32 (M, K) times that, or its transpose.
Kernel prepare_quantised_matmul(const Layout& a, int64_t n, const ir::Coding& coding,
                                Epilogue epilogue, int workers, const BlockChain& chain);

}  // namespace plait::cpu
