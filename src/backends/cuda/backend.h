// NVIDIA's GPUs as a back end. Its kernels are generated, compiled by NVRTC, and only queued.
#pragma once

#include "runtime/backend.h"

namespace plait::cuda {

/// Starts the GPU on first use. Throws `DeviceError`, with the cause, unless it can be used.
runtime::Backend& backend(int index);

/// 0 if there is no usable driver.
int device_count();
/// Throws `DeviceError`, with the cause, where `device_count` gives 0.
int require_device_count();

/// There are none in a forked child.
std::vector<Device> started_devices();

}  // namespace plait::cuda
