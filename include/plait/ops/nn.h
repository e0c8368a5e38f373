// The neural-network ops.
#pragma once

#include "plait/ops/nn_activations.h"
#include "plait/ops/nn_attention.h"
#include "plait/ops/nn_blocks.h"
#include "plait/ops/nn_ctc.h"
#include "plait/ops/nn_losses.h"
#include "plait/ops/nn_normalization.h"
#include "plait/ops/nn_windows.h"
