// Products with an image's patches, as a matrix of positions by taps and channels, that never make
// that matrix.
#pragma once

#include "backends/cpu/kernels/windows.h"

namespace plait::cpu {

/// The patches of `image` times a packed matrix of `n` columns.
Kernel prepare_convolve(const Layout& image, const Sliding& sliding, int64_t n, Epilogue epilogue,
                        int workers);

/// The patches of `image`, transposed, times `values`, which has a row for each position.
Kernel prepare_convolve_filter(const Layout& image, const Sliding& sliding, const Layout& values,
                               Epilogue epilogue, int workers);

/// `values` times a packed matrix, which gives patches, folded into an image.
Kernel prepare_convolve_back(const Layout& values, const Sliding& sliding, int workers);

}  // namespace plait::cpu
