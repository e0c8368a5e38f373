#include "tests/harness.h"

#include <dlfcn.h>
#include <nvrtc.h>

#include <cstdio>
#include <cstdlib>

namespace simulator::testing {
namespace {

const char* setting(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value ? value : fallback;
}

void* nvrtc_symbol(const char* name) {
  static void* const library = dlopen(setting("PLAIT_SIMULATOR_TEST_NVRTC", NVRTC_PATH), RTLD_NOW);
  if (!library) throw std::runtime_error("cannot load NVRTC");
  return dlsym(library, name);
}

#define NVRTC(name) reinterpret_cast<decltype(&name)>(nvrtc_symbol(#name))

}  // namespace

void check(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  const char* name = "";
  const char* text = "";
  cuGetErrorName(result, &name);
  cuGetErrorString(result, &text);
  throw std::runtime_error(std::string(name) + ": " + text);
}

void push_context(int ordinal) {
  check(cuInit(0));
  CUcontext context = nullptr;
  check(cuDevicePrimaryCtxRetain(&context, ordinal));
  check(cuCtxPushCurrent(context));
}

std::string compile(const std::string& source, int target) {
  const std::string architecture =
      "-arch=compute_" +
      (target != 0 ? std::to_string(target) : setting("PLAIT_SIMULATOR_TEST_TARGET", "90"));
  const char* options[] = {architecture.c_str(), "--fmad=false", "-std=c++20", "--no-cache",
                           "-DKERNEL=extern \"C\" __global__ void"};
  nvrtcProgram program = nullptr;
  NVRTC(nvrtcCreateProgram)(&program, source.c_str(), "test.cu", 0, nullptr, nullptr);
  const bool compiled =
      NVRTC(nvrtcCompileProgram)(program, std::size(options), options) == NVRTC_SUCCESS;
  size_t size = 0;
  (compiled ? NVRTC(nvrtcGetPTXSize) : NVRTC(nvrtcGetProgramLogSize))(program, &size);
  std::string text(size, '\0');
  (compiled ? NVRTC(nvrtcGetPTX) : NVRTC(nvrtcGetProgramLog))(program, text.data());
  NVRTC(nvrtcDestroyProgram)(&program);
  if (!compiled) throw std::runtime_error(text);
  return text;
}

CUmodule load(const std::string& ptx) {
  CUmodule module = nullptr;
  check(cuModuleLoadData(&module, ptx.c_str()));
  return module;
}

CUfunction kernel_in(CUmodule module, const std::string& name) {
  CUfunction function = nullptr;
  check(cuModuleGetFunction(&function, module, name.c_str()));
  return function;
}

CUfunction kernel(const std::string& source) { return kernel_in(load(compile(source)), "k"); }

CUstream new_stream() {
  CUstream stream = nullptr;
  check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  return stream;
}

CUevent new_event() {
  CUevent event = nullptr;
  check(cuEventCreate(&event, CU_EVENT_DEFAULT));
  return event;
}

CUmemoryPool new_pool() {
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  CUmemoryPool pool = nullptr;
  check(cuMemPoolCreate(&pool, &properties));
  return pool;
}

CUdeviceptr allocate(size_t bytes) {
  CUdeviceptr address = 0;
  check(cuMemAlloc(&address, bytes));
  return address;
}

std::string error_of(const std::function<void()>& body) {
  try {
    body();
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "no error";
}

void expect_error(const std::string& pattern, const std::function<void()>& body,
                  const std::vector<std::pair<const char*, const char*>>& settings) {
  const auto in_child = [&] {
    for (const auto& [name, value] : settings) setenv(name, value, 1);
    const std::string error = error_of([&] {
      push_context();
      body();
      check(cuCtxSynchronize());
    });
    std::fputs(error.c_str(), stderr);
    std::_Exit(0);
  };
  // This style starts the program afresh. A forked child could not use the driver.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(in_child(), ::testing::ExitedWithCode(0), pattern);
}

}  // namespace simulator::testing
