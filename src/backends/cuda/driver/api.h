// The part of CUDA's driver API that plait uses, declared here so that building needs no toolkit.
// A test holds it to cuda.h.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace plait::cuda::api {

/// CUDA 12.0. No function below is newer.
inline constexpr int kOldestDriver = 12000;

using Result = int;
using Pointer = uint64_t;
using Context = struct OpaqueContext*;
using Stream = struct OpaqueStream*;
using Event = struct OpaqueEvent*;
using Pool = struct OpaquePool*;
using Module = struct OpaqueModule*;
using Function = struct OpaqueFunction*;
using Graph = struct OpaqueGraph*;
using GraphNode = struct OpaqueGraphNode*;
using GraphExec = struct OpaqueGraphExec*;

// X(ours, cuda.h's, value)
#define PLAIT_CUDA_CONSTANTS(X)                                                  \
  X(kSuccess, CUDA_SUCCESS, 0)                                                   \
  X(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY, 2)                                   \
  X(kCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)          \
  X(kCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)          \
  X(kMultiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)              \
  X(kMostSharedBytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97) \
  X(kDynamicSharedBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)     \
  X(kNonBlocking, CU_STREAM_NON_BLOCKING, 1)                                     \
  X(kTimed, CU_EVENT_DEFAULT, 0)                                                 \
  X(kUntimed, CU_EVENT_DISABLE_TIMING, 2)                                        \
  X(kPinned, CU_MEM_ALLOCATION_TYPE_PINNED, 1)                                   \
  X(kOnDevice, CU_MEM_LOCATION_TYPE_DEVICE, 1)                                   \
  X(kReuseByWaiting, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, 3)       \
  X(kReleaseThreshold, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 4)

#define PLAIT_CONSTANT(ours, theirs, value) inline constexpr int ours = value;
PLAIT_CUDA_CONSTANTS(PLAIT_CONSTANT)
#undef PLAIT_CONSTANT

struct PoolProperties {
  int allocation_type = kPinned;
  int handle_types = 0;
  int location_type = kOnDevice;
  int device = 0;
  uint64_t reserved[9] = {};
};

struct KernelNode {
  Function function = nullptr;
  unsigned grid[3] = {};
  unsigned block[3] = {};
  unsigned shared_bytes = 0;
  void** parameters = nullptr;
  void* unused[3] = {};
};

// X(ours, the symbol, its parameters...). A name without its version would give an older ABI.
#define PLAIT_CUDA_FUNCTIONS(X)                                                                   \
  X(init, cuInit, unsigned)                                                                       \
  X(driver_version, cuDriverGetVersion, int*)                                                     \
  X(error_name, cuGetErrorName, Result, const char**)                                             \
  X(error_string, cuGetErrorString, Result, const char**)                                         \
  X(device_count, cuDeviceGetCount, int*)                                                         \
  X(device_at, cuDeviceGet, int*, int)                                                            \
  X(device_name, cuDeviceGetName, char*, int, int)                                                \
  X(device_attribute, cuDeviceGetAttribute, int*, int, int)                                       \
  X(retain_context, cuDevicePrimaryCtxRetain, Context*, int)                                      \
  X(push_context, cuCtxPushCurrent_v2, Context)                                                   \
  X(pop_context, cuCtxPopCurrent_v2, Context*)                                                    \
  X(synchronize_context, cuCtxSynchronize, void)                                                  \
  X(memory_info, cuMemGetInfo_v2, size_t*, size_t*)                                               \
  X(create_stream, cuStreamCreate, Stream*, unsigned)                                             \
  X(synchronize_stream, cuStreamSynchronize, Stream)                                              \
  X(wait_for_event, cuStreamWaitEvent, Stream, Event, unsigned)                                   \
  X(create_event, cuEventCreate, Event*, unsigned)                                                \
  X(record_event, cuEventRecord, Event, Stream)                                                   \
  X(synchronize_event, cuEventSynchronize, Event)                                                 \
  X(elapsed_time, cuEventElapsedTime, float*, Event, Event)                                       \
  X(destroy_event, cuEventDestroy_v2, Event)                                                      \
  X(create_pool, cuMemPoolCreate, Pool*, const PoolProperties*)                                   \
  X(set_pool_attribute, cuMemPoolSetAttribute, Pool, int, void*)                                  \
  X(trim_pool, cuMemPoolTrimTo, Pool, size_t)                                                     \
  X(allocate, cuMemAllocFromPoolAsync, Pointer*, size_t, Pool, Stream)                            \
  X(free, cuMemFreeAsync, Pointer, Stream)                                                        \
  X(copy_to_device, cuMemcpyHtoDAsync_v2, Pointer, const void*, size_t, Stream)                   \
  X(copy_to_host, cuMemcpyDtoHAsync_v2, void*, Pointer, size_t, Stream)                           \
  X(copy_on_device, cuMemcpyDtoDAsync_v2, Pointer, Pointer, size_t, Stream)                       \
  X(set_bytes, cuMemsetD8Async, Pointer, unsigned char, size_t, Stream)                           \
  X(load_module, cuModuleLoadData, Module*, const void*)                                          \
  X(find_function, cuModuleGetFunction, Function*, Module, const char*)                           \
  X(set_function_attribute, cuFuncSetAttribute, Function, int, int)                               \
  X(create_graph, cuGraphCreate, Graph*, unsigned)                                                \
  X(add_kernel_node, cuGraphAddKernelNode_v2, GraphNode*, Graph, const GraphNode*, size_t,        \
    const KernelNode*)                                                                            \
  X(instantiate_graph, cuGraphInstantiateWithFlags, GraphExec*, Graph, uint64_t)                  \
  X(set_kernel_node, cuGraphExecKernelNodeSetParams_v2, GraphExec, GraphNode, const KernelNode*)  \
  X(launch_graph, cuGraphLaunch, GraphExec, Stream)                                               \
  X(destroy_executable, cuGraphExecDestroy, GraphExec)                                            \
  X(destroy_graph, cuGraphDestroy, Graph)                                                         \
  X(launch, cuLaunchKernel, Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, Stream, void**, void**)

struct Driver {
#define PLAIT_MEMBER(ours, symbol, ...) Result (*ours)(__VA_ARGS__) = nullptr;
  PLAIT_CUDA_FUNCTIONS(PLAIT_MEMBER)
#undef PLAIT_MEMBER

  /// Only the tests' simulator has it. It takes the ranges that the next launch may touch.
  void (*set_bounds)(const uint64_t* ranges, int count) = nullptr;
  int version = 0;
  int devices = 0;

  bool is_simulated() const { return set_bounds != nullptr; }
};

/// Loads and starts the driver on first use. Throws `DeviceError`, with the cause, if there is no
/// usable one, and in a child that was forked after it started.
const Driver& driver();

/// Whether this process is such a child, where nothing may be asked of the driver.
bool is_forked();

/// Throws `MemoryError` or `DeviceError` unless `result` is success. `doing` is as "loading a
/// kernel".
void check(Result result, std::string_view doing);

}  // namespace plait::cuda::api
