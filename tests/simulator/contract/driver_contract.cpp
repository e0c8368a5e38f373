// What plait relies on, and a real driver promises. PLAIT_CUDA_DRIVER names the library.
//
// The simulator's rules are one reading of CUDA, so run this first on real hardware: a failure
// there is a mistake in that reading.

#include <cuda.h>
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include "contract/kernels.h"

// The _v2 that newer headers choose needs a driver for CUDA 12.8.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end);

namespace contract {
namespace {

void* symbol(const char* name) {
  const char* setting = std::getenv("PLAIT_CUDA_DRIVER");
  static void* const library = dlopen(setting ? setting : "libcuda.so.1", RTLD_NOW);
  if (!library)
    throw std::runtime_error("cannot load the driver: set PLAIT_CUDA_DRIVER to its path");
  void* address = dlsym(library, name);
  if (!address) throw std::runtime_error(std::string("the driver has no ") + name);
  return address;
}

// The argument is expanded first, so that cuda.h's macros choose the versioned name.
#define QUOTED(name) #name
#define CALL(name, ...) reinterpret_cast<decltype(&name)>(symbol(QUOTED(name)))(__VA_ARGS__)
#define MUST(name, ...) must(CALL(name, __VA_ARGS__), #name)

void must(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  const char* text = nullptr;
  CALL(cuGetErrorString, result, &text);
  throw std::runtime_error(std::string(call) + ": " + (text ? text : "unknown error"));
}

class Contract : public testing::Test {
 protected:
  void SetUp() override {
    MUST(cuInit, 0);
    MUST(cuDeviceGet, &device_, 0);
    MUST(cuDevicePrimaryCtxRetain, &context_, device_);
    MUST(cuCtxPushCurrent, context_);
    stream_ = new_stream();
    step_ = load(kStepPtx, "step");
    MUST(cuMemAlloc, &word_, sizeof(uint32_t));
    MUST(cuMemsetD8Async, word_, 0, sizeof(uint32_t), stream_);
  }

  void TearDown() override {
    if (!context_) return;
    MUST(cuCtxSynchronize);
    MUST(cuMemFree, word_);
    CUcontext popped = nullptr;
    MUST(cuCtxPopCurrent, &popped);
    EXPECT_EQ(popped, context_);
  }

  static CUstream new_stream() {
    CUstream stream = nullptr;
    MUST(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    return stream;
  }

  static CUevent new_event(unsigned flags = CU_EVENT_DISABLE_TIMING) {
    CUevent event = nullptr;
    MUST(cuEventCreate, &event, flags);
    return event;
  }

  static CUfunction load(const char* ptx, const char* name) {
    CUmodule module = nullptr;
    CUfunction function = nullptr;
    MUST(cuModuleLoadData, &module, ptx);
    MUST(cuModuleGetFunction, &function, module, name);
    return function;
  }

  static void order(CUstream first, CUstream second) {
    CUevent event = new_event();
    MUST(cuEventRecord, event, first);
    MUST(cuStreamWaitEvent, second, event, 0);
    MUST(cuEventDestroy, event);
  }

  CUmemoryPool new_pool() const {
    CUmemPoolProps properties{};
    properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, device_};
    CUmemoryPool pool = nullptr;
    MUST(cuMemPoolCreate, &pool, &properties);
    return pool;
  }

  int attribute(CUdevice_attribute which) const {
    int value = 0;
    MUST(cuDeviceGetAttribute, &value, which, device_);
    return value;
  }

  CUresult try_step(unsigned blocks_x, unsigned blocks_y, unsigned threads, unsigned shared_bytes) {
    uint32_t term = 1;
    void* arguments[] = {&word_, &term};
    return CALL(cuLaunchKernel, step_, blocks_x, blocks_y, 1, threads, 1, 1, shared_bytes, stream_,
                arguments, nullptr);
  }

  void step(CUdeviceptr word, uint32_t term, CUstream stream) {
    void* arguments[] = {&word, &term};
    MUST(cuLaunchKernel, step_, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr);
  }

  static uint32_t read(CUdeviceptr word, CUstream stream) {
    uint32_t value = 0;
    MUST(cuMemcpyDtoHAsync, &value, word, sizeof value, stream);
    MUST(cuStreamSynchronize, stream);
    return value;
  }

  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
  CUstream stream_ = nullptr;
  CUfunction step_ = nullptr;
  CUdeviceptr word_ = 0;  // Zero, in the order of `stream_`.
};

TEST_F(Contract, TheDeviceDescribesItself) {
  int version = 0;
  int count = 0;
  char name[256] = "";
  size_t total = 0;
  size_t free = 0;
  MUST(cuDriverGetVersion, &version);
  MUST(cuDeviceGetCount, &count);
  MUST(cuDeviceGetName, name, sizeof name, device_);
  MUST(cuDeviceTotalMem, &total, device_);
  std::printf("%s, with %zu MiB and a driver for CUDA %d\n", name, total >> 20, version);
  EXPECT_GE(version, 11020);
  EXPECT_EQ(attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED), 1);
  EXPECT_EQ(attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK), 48 << 10);
  EXPECT_EQ(attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y), 65535);
  MUST(cuMemGetInfo, &free, &total);
  EXPECT_LT(free, total);
  CUdevice absent = 0;
  EXPECT_EQ(CALL(cuDeviceGet, &absent, count), CUDA_ERROR_INVALID_DEVICE);
}

TEST_F(Contract, AStreamRunsInOrderWithTheArgumentsOfEachCall) {
  for (const uint32_t bit : {1, 0, 1, 1}) step(word_, bit, stream_);
  EXPECT_EQ(read(word_, stream_), 0b1011U);
}

TEST_F(Contract, EventsOrderStreamsOfEveryKind) {
  CUstream last = stream_;
  uint32_t expected = 0;
  uint32_t term = 0;
  for (CUstream next :
       {new_stream(), CUstream{}, CU_STREAM_LEGACY, CU_STREAM_PER_THREAD, stream_}) {
    order(std::exchange(last, next), next);
    step(word_, ++term, next);
    expected = 2 * expected + term;
  }
  EXPECT_EQ(read(word_, stream_), expected);
}

TEST_F(Contract, AWaitIsForTheRecordThatPrecededIt) {
  CUevent event = new_event();
  CUstream other = new_stream();
  step(word_, 1, stream_);
  MUST(cuEventRecord, event, stream_);
  MUST(cuStreamWaitEvent, other, event, 0);
  MUST(cuEventRecord, event, new_stream());
  EXPECT_EQ(read(word_, other), 1U);
}

TEST_F(Contract, EventsCanBePolledAndTimed) {
  CUevent start = new_event(CU_EVENT_DEFAULT);
  CUevent end = new_event(CU_EVENT_DEFAULT);
  CUevent untimed = new_event();
  EXPECT_EQ(CALL(cuEventQuery, end), CUDA_SUCCESS);  // Never recorded.
  MUST(cuEventRecord, start, stream_);
  step(word_, 1, stream_);
  MUST(cuEventRecord, untimed, stream_);
  MUST(cuEventRecord, end, stream_);
  while (CALL(cuEventQuery, end) == CUDA_ERROR_NOT_READY) std::this_thread::yield();
  float milliseconds = -1;
  MUST(cuEventElapsedTime, &milliseconds, start, end);
  EXPECT_GE(milliseconds, 0);
  EXPECT_EQ(CALL(cuEventElapsedTime, &milliseconds, start, untimed), CUDA_ERROR_INVALID_HANDLE);
}

TEST_F(Contract, PageableMemoryIsDoneWithWhenACopyReturns) {
  uint32_t value = 5;
  MUST(cuMemcpyHtoDAsync, word_, &value, sizeof value, stream_);
  value = 0;
  step(word_, 1, stream_);
  MUST(cuMemcpyDtoHAsync, &value, word_, sizeof value, stream_);
  EXPECT_EQ(value, 11U);
}

TEST_F(Contract, PinnedMemoryIsDoneWithAtAnEvent) {
  void* memory = nullptr;
  MUST(cuMemHostAlloc, &memory, 2 * sizeof(uint32_t), 0);
  auto* pinned = static_cast<uint32_t*>(memory);
  pinned[0] = 20;
  MUST(cuMemcpyHtoDAsync, word_, pinned, sizeof(uint32_t), stream_);
  step(word_, 2, stream_);
  MUST(cuMemcpyDtoHAsync, pinned + 1, word_, sizeof(uint32_t), stream_);
  CUevent done = new_event();
  MUST(cuEventRecord, done, stream_);
  MUST(cuEventSynchronize, done);
  EXPECT_EQ(pinned[1], 42U);
  MUST(cuMemFreeHost, memory);
}

TEST_F(Contract, APoolAllocatesInStreamOrderAndKeepsMemoryUntilTrimmed) {
  constexpr size_t kBytes = 1 << 20;
  CUmemoryPool pool = new_pool();
  const auto bytes = [&](CUmemPool_attribute which) {
    cuuint64_t value = 0;
    MUST(cuMemPoolGetAttribute, pool, which, &value);
    return value;
  };
  cuuint64_t threshold = ~cuuint64_t{0};
  MUST(cuMemPoolSetAttribute, pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold);
  CUdeviceptr block = 0;
  MUST(cuMemAllocFromPoolAsync, &block, kBytes, pool, stream_);
  EXPECT_EQ(block % 256, 0U);
  EXPECT_GE(bytes(CU_MEMPOOL_ATTR_USED_MEM_CURRENT), kBytes);
  MUST(cuMemsetD8Async, block, 1, kBytes, stream_);
  CUstream other = new_stream();
  order(stream_, other);
  step(block, 0, other);
  MUST(cuMemcpyDtoDAsync, word_, block, sizeof(uint32_t), other);
  MUST(cuMemFreeAsync, block, other);
  EXPECT_EQ(read(word_, other), 0x02020202U);
  EXPECT_EQ(bytes(CU_MEMPOOL_ATTR_USED_MEM_CURRENT), 0U);
  EXPECT_GE(bytes(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT), kBytes);
  MUST(cuMemPoolTrimTo, pool, 0);
  EXPECT_EQ(bytes(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT), 0U);
}

TEST_F(Contract, RunningOutOfMemoryIsRecoverable) {
  size_t total = 0;
  MUST(cuDeviceTotalMem, &total, device_);
  CUmemoryPool pool = new_pool();
  CUdeviceptr block = 0;
  EXPECT_EQ(CALL(cuMemAlloc, &block, 2 * total), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(CALL(cuMemAllocFromPoolAsync, &block, 2 * total, pool, stream_),
            CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(CALL(cuMemAlloc, &block, 0), CUDA_ERROR_INVALID_VALUE);
  MUST(cuMemAllocFromPoolAsync, &block, 4, pool, stream_);
  MUST(cuMemFreeAsync, block, stream_);
  step(word_, 3, stream_);
  EXPECT_EQ(read(word_, stream_), 3U);
}

TEST_F(Contract, ARefusedLaunchDoesNothingAndDoesNotStick) {
  EXPECT_EQ(try_step(0, 1, 1, 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(try_step(1, 1, 0, 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(try_step(1, 65536, 1, 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(try_step(1, 1, 1025, 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(read(word_, stream_), 0U);
}

TEST_F(Contract, MuchSharedMemoryNeedsAnOptIn) {
  const int most = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  constexpr auto kLimit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  EXPECT_EQ(try_step(1, 1, 1, most), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(CALL(cuFuncSetAttribute, step_, kLimit, most + 1), CUDA_ERROR_INVALID_VALUE);
  MUST(cuFuncSetAttribute, step_, kLimit, most);
  EXPECT_EQ(try_step(1, 1, 1, most), CUDA_SUCCESS);
  EXPECT_EQ(read(word_, stream_), 1U);
}

TEST_F(Contract, AGraphRunsInOrderWithTheArgumentsThatItHadWhenLaunched) {
  CUgraph graph = nullptr;
  CUgraphNode first = nullptr;
  CUgraphNode second = nullptr;
  CUgraphExec executable = nullptr;
  uint32_t term = 1;
  void* arguments[] = {&word_, &term};
  const CUDA_KERNEL_NODE_PARAMS node{step_, 1, 1, 1, 1, 1, 1, 0, arguments};
  MUST(cuGraphCreate, &graph, 0);
  MUST(cuGraphAddKernelNode, &first, graph, nullptr, 0, &node);
  term = 0;
  MUST(cuGraphAddKernelNode, &second, graph, &first, 1, &node);
  MUST(cuGraphInstantiateWithFlags, &executable, graph, 0);
  MUST(cuGraphLaunch, executable, stream_);
  term = 1;
  MUST(cuGraphExecKernelNodeSetParams, executable, second, &node);
  MUST(cuGraphLaunch, executable, stream_);
  MUST(cuGraphExecDestroy, executable);
  MUST(cuGraphDestroy, graph);
  EXPECT_EQ(read(word_, stream_), 0b1011U);
}

TEST_F(Contract, AMissingKernelIsNotFound) {
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  MUST(cuModuleLoadData, &module, kStepPtx);
  const char* name = nullptr;
  MUST(cuGetErrorName, CALL(cuModuleGetFunction, &function, module, "absent"), &name);
  EXPECT_STREQ(name, "CUDA_ERROR_NOT_FOUND");
}

TEST_F(Contract, EachThreadNeedsTheContextPushed) {
  std::thread([&] {
    CUdeviceptr block = 0;
    EXPECT_EQ(CALL(cuMemAlloc, &block, 4), CUDA_ERROR_INVALID_CONTEXT);
    EXPECT_EQ(CALL(cuCtxPushCurrent, context_), CUDA_SUCCESS);
    EXPECT_EQ(try_step(1, 1, 1, 0), CUDA_SUCCESS);
  }).join();
  EXPECT_EQ(read(word_, stream_), 1U);
}

TEST_F(Contract, AForkedChildCannotUseTheDriver) {
  const pid_t child = fork();
  if (child == 0) {
    CUdeviceptr block = 0;
    _exit(CALL(cuMemAlloc, &block, 4) == CUDA_ERROR_NOT_INITIALIZED ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  step(word_, 1, stream_);
  EXPECT_EQ(read(word_, stream_), 1U);
}

TEST_F(Contract, Tf32FragmentsHaveTheDocumentedLayout) {
  if (attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) < 8) GTEST_SKIP() << "no TF32";
  constexpr int kB = 16 * 8;
  constexpr int kC = kB + 8 * 8;
  // Distinct small integers, whose products and sums are exact.
  std::vector<float> matrices(kC + 16 * 8);
  for (size_t i = 0; i < matrices.size(); ++i) matrices[i] = static_cast<int>(i * 37 % 331) - 165;
  std::vector<float> expected = matrices;
  for (int i = 0; i < 16 * 8; ++i) {
    for (int k = 0; k < 8; ++k)
      expected[kC + i] += matrices[i / 8 * 8 + k] * matrices[kB + k * 8 + i % 8];
  }
  const size_t bytes = matrices.size() * sizeof(float);
  CUdeviceptr address = 0;
  void* argument = &address;
  MUST(cuMemAlloc, &address, bytes);
  MUST(cuMemcpyHtoDAsync, address, matrices.data(), bytes, stream_);
  MUST(cuLaunchKernel, load(kProductPtx, "product"), 1, 1, 1, 32, 1, 1, 0, stream_, &argument,
       nullptr);
  MUST(cuMemcpyDtoHAsync, matrices.data(), address, bytes, stream_);
  MUST(cuStreamSynchronize, stream_);
  MUST(cuMemFree, address);
  EXPECT_EQ(matrices, expected);
}

}  // namespace
}  // namespace contract
