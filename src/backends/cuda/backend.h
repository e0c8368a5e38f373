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

/// Waits for the work on each GPU that has been started.
void finish_all();

// For exchanging arrays with other libraries, whose work runs in streams of their own.

/// The CUstream that plait's work runs in.
void* stream_of(Device device);
/// Has a CUstream wait for the work that is queued now.
void precede(Device device, void* stream);
/// Waits for every library's work.
void finish_all_streams(Device device) noexcept;

}  // namespace plait::cuda
