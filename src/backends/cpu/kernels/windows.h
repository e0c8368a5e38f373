// The kernels that slide a window over contiguous images: (batch, sizes..., channels).
#pragma once

#include "backends/cpu/kernels/kernels.h"
#include "core/arithmetic.h"
#include "core/window.h"

namespace plait::cpu {

Kernel prepare_slide(Slide kind, DType dtype, const Sliding& sliding, int workers);

/// What `prepare_slide` gives for `Dot` and `Spread`. The epilogue has no addend or gate.
Kernel prepare_depthwise(Slide kind, DType dtype, const Sliding& sliding, int workers,
                         Epilogue epilogue = {}, const BlockChain& chain = {});

/// Adds to a batch of images the patches of some of its lines, which are counted through the batch.
/// A line is the positions along the window's last axis.
using LineFolder = std::function<void(const std::byte* patches, Range lines, std::byte* images)>;
LineFolder prepare_line_folder(DType dtype, const Sliding& sliding);

}  // namespace plait::cpu
