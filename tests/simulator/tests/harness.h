// What the simulator's tests share: NVRTC, device arrays, launches, and a way to expect a fault.
#pragma once

#include <cuda.h>
#include <gtest/gtest.h>

#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "driver/extensions.h"

namespace simulator::testing {

// Throws a std::runtime_error with the error's name and description.
void check(CUresult result);

// Makes a device's context current on this thread.
void push_context(int ordinal = 0);

class DeviceTest : public ::testing::Test {
 protected:
  void SetUp() override { push_context(); }
  void TearDown() override { check(cuCtxPopCurrent(nullptr)); }
};

// CUDA C++ to PTX, with plait's options. `KERNEL` stands for `extern "C" __global__ void`.
// PLAIT_SIMULATOR_TEST_NVRTC names another NVRTC, and PLAIT_SIMULATOR_TEST_TARGET another target.
std::string compile(const std::string& source, int target = 0);
CUmodule load(const std::string& ptx);
CUfunction kernel_in(CUmodule module, const std::string& name);
// The kernel named `k`.
CUfunction kernel(const std::string& source);

CUstream new_stream();
CUevent new_event();
CUmemoryPool new_pool();

// Device memory. It is leaked, so that none is freed after a fault.
CUdeviceptr allocate(size_t bytes);

template <class T>
CUdeviceptr upload(const std::vector<T>& values) {
  const CUdeviceptr address = allocate(values.size() * sizeof(T));
  check(cuMemcpyHtoDAsync(address, values.data(), values.size() * sizeof(T), nullptr));
  return address;
}

template <class T>
std::vector<T> download(CUdeviceptr address, size_t count, CUstream stream = nullptr) {
  std::vector<T> values(count);
  check(cuMemcpyDtoHAsync(values.data(), address, count * sizeof(T), stream));
  return values;
}

struct Shape {
  unsigned blocks = 1;
  unsigned threads = 1;
  unsigned blocks_y = 1;
  unsigned shared_bytes = 0;
  CUstream stream = nullptr;
};

template <class... Args>
void launch(CUfunction function, const Shape& shape, Args... args) {
  void* arguments[] = {&args..., nullptr};
  check(cuLaunchKernel(function, shape.blocks, shape.blocks_y, 1, shape.threads, 1, 1,
                       shape.shared_bytes, shape.stream, arguments, nullptr));
}

// What `body` throws, or "no error".
std::string error_of(const std::function<void()>& body);

// Runs `body` in a new process, since faults stick and settings are read once. It must throw, or
// leave a fault for the next synchronisation, whose text matches the regular expression.
void expect_error(const std::string& pattern, const std::function<void()>& body,
                  const std::vector<std::pair<const char*, const char*>>& settings = {});

}  // namespace simulator::testing
