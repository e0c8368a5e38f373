// A kernel with its arguments, as a launch or a graph's node gives it.
#pragma once

#include "driver/driver.h"

namespace simulator {

// Takes what plaitSimulatorSetBounds gave on this thread. Call it before anything can be refused.
Bounds take_bounds();

// Copies the arguments, and refuses what the device could not run.
BoundLaunch bind_launch(Driver& driver, const Device& device, const CUDA_KERNEL_NODE_PARAMS& given,
                        Bounds bounds);

void enqueue_launch(Driver& driver, Stream& stream, BoundLaunch launch);

}  // namespace simulator
