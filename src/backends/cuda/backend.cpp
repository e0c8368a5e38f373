#include "backends/cuda/backend.h"

#include "core/fail.h"

namespace plait::cuda {

runtime::Backend& backend(int /*index*/) { fail<DeviceError>("plait has no kernels for CUDA."); }
int device_count() { return 0; }
int require_device_count() { fail<DeviceError>("plait has no kernels for CUDA."); }
void finish_all() {}

}  // namespace plait::cuda
