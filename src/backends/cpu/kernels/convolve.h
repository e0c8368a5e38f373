// Products with an image's patches, as a matrix of positions by taps and channels, that never make
// that matrix.
#pragma once

#include "backends/cpu/kernels/windows.h"

namespace plait::cpu {

/// The patches of `image` times a matrix of `n` columns, which is packed or else contiguous.
Kernel prepare_convolve(const Layout& image, const Sliding& sliding, int64_t n, bool is_packed,
                        Epilogue epilogue, int workers, const BlockChain& chain);

/// `n` with the padding that `kWinogradPack` gives it.
int64_t winograd_columns(int64_t n);

/// Gives a 3 by 3 filter the form of `kWinogradPack`.
Kernel prepare_winograd_pack(const Layout& filter, int workers);

/// `prepare_convolve` for such a filter, and a contiguous float32 image.
Kernel prepare_winograd_convolve(const Layout& image, const Sliding& sliding, int64_t n,
                                 Epilogue epilogue, int workers, const BlockChain& chain);

/// The patches of `image`, transposed, times `values`, which has a row for each position.
Kernel prepare_convolve_filter(const Layout& image, const Sliding& sliding, const Layout& values,
                               Epilogue epilogue, int workers);

/// `values` times a packed matrix, which gives patches, folded into an image.
Kernel prepare_convolve_back(const Layout& values, const Sliding& sliding, int workers);

}  // namespace plait::cpu
