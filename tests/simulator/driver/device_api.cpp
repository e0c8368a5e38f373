// The entry points for initialisation, devices and contexts.

#include <algorithm>

#include "driver/driver.h"

using namespace simulator;

namespace {

size_t attribute_of(const Card& card, CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return card.capability / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return card.capability % 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return card.multiprocessors;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return card.threads_per_multiprocessor;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return kMaxThreadsPerBlock;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X: return kMaxBlockSize[0];
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return kMaxBlockSize[1];
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return kMaxBlockSize[2];
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return kMaxGridSize[0];
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y: return kMaxGridSize[1];
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return kMaxGridSize[2];
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return kWarpSize;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return kDefaultSharedBytes;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return card.shared_bytes_per_block;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
      return card.shared_bytes_per_multiprocessor;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return card.l2_bytes;
    case CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR: return 64 << 10;
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS: return 1;
    case CU_DEVICE_ATTRIBUTE_INTEGRATED:
    case CU_DEVICE_ATTRIBUTE_COMPUTE_MODE: return 0;
    default:
      refuse(CUDA_ERROR_INVALID_VALUE, "the simulator has no device attribute {}",
             static_cast<int>(attribute));
  }
}

}  // namespace

CUresult cuInit(unsigned flags) {
  return guarded([&] {
    if (flags != 0) refuse(CUDA_ERROR_INVALID_VALUE, "the flags of cuInit must be 0");
    initialise();
  });
}

CUresult cuDriverGetVersion(int* version) {
  return guarded([&] { *version = driver_version(); });
}

CUresult cuDeviceGetCount(int* count) {
  return with_driver([&](Driver& driver) { *count = driver.settings.devices; });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return with_driver([&](Driver& driver) { *device = driver.device(ordinal).index; });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return with_driver([&](Driver& driver) {
    driver.device(device);
    if (length <= 0) refuse(CUDA_ERROR_INVALID_VALUE, "there is no room for the name");
    const std::string text = fmt::format("{} simulator", driver.settings.card.name);
    name[text.copy(name, length - 1)] = '\0';
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return with_driver([&](Driver& driver) {
    driver.device(device);
    *value = static_cast<int>(attribute_of(driver.settings.card, attribute));
  });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  return with_driver([&](Driver& driver) {
    driver.device(device);
    *bytes = driver.settings.memory_bytes;
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return with_driver(
      [&](Driver& driver) { *context = reinterpret_cast<CUcontext>(&driver.device(device)); });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return with_driver([&](Driver& driver) {
    for (Device& device : driver.devices) {
      if (reinterpret_cast<CUcontext>(&device) == context)
        return context_stack().push_back(&device);
    }
    refuse(CUDA_ERROR_INVALID_CONTEXT, "no context has handle {}", fmt::ptr(context));
  });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return with_driver([&](Driver&) {
    if (context_stack().empty()) {
      refuse(CUDA_ERROR_INVALID_CONTEXT, "no context is current on this thread");
    }
    if (context) *context = reinterpret_cast<CUcontext>(context_stack().back());
    context_stack().pop_back();
  });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return with_driver([&](Driver&) {
    *context =
        context_stack().empty() ? nullptr : reinterpret_cast<CUcontext>(context_stack().back());
  });
}

CUresult cuCtxSynchronize() {
  return with_device([&](Driver& driver, Device& device) {
    driver.scheduler.run_device(device.index);
    driver.finish_synchronization(device);
  });
}
