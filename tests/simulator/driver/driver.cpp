#include "driver/driver.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>

namespace simulator {
namespace {

std::mutex driver_mutex;
Driver* the_driver = nullptr;
std::atomic<bool> is_forked_child = false;

// A thread's own state, which is leaked: the destructors of other thread-locals may call the
// driver.
struct ThreadState {
  std::vector<Device*> contexts;
  std::unordered_map<int, Stream*> streams;  // By device.
};

ThreadState& thread_state() {
  thread_local auto* const state = new ThreadState;
  return *state;
}

}  // namespace

Driver::Driver(const Settings& settings) : settings(settings) {
  for (int index = 0; index < settings.devices; ++index) {
    Device& device = devices.emplace_back(Device{index});
    device.legacy_stream = &scheduler.add_stream(index, Stream::kLegacy, device.error);
  }
}

Device& Driver::device(CUdevice ordinal) {
  if (ordinal < 0 || ordinal >= settings.devices) {
    refuse(CUDA_ERROR_INVALID_DEVICE, "there is no device {}", ordinal);
  }
  return devices[ordinal];
}

Device& Driver::current_device() {
  if (context_stack().empty()) {
    refuse(CUDA_ERROR_INVALID_CONTEXT, "no context is current on this thread");
  }
  Device& device = *context_stack().back();
  if (device.error) throw Error(*device.error);
  return device;
}

Stream& Driver::stream(CUstream handle) {
  if (!handle || handle == CU_STREAM_LEGACY) return *current_device().legacy_stream;
  if (handle == CU_STREAM_PER_THREAD) {
    Device& device = current_device();
    Stream*& stream = thread_state().streams[device.index];
    if (!stream) stream = &scheduler.add_stream(device.index, Stream::kBlocking, device.error);
    return *stream;
  }
  Stream* stream = scheduler.find(handle);
  if (!stream) refuse(CUDA_ERROR_INVALID_HANDLE, "no stream has handle {}", fmt::ptr(handle));
  return *stream;
}

Stream& Driver::own_stream(CUstream handle) {
  Stream& found = stream(handle);
  if (found.device != current_device().index) {
    refuse(CUDA_ERROR_INVALID_HANDLE,
           "the stream belongs to device {}, whose context is not current", found.device);
  }
  return found;
}

void Driver::finish_synchronization(Device& device) {
  ++counters.synchronizations;
  for (const auto& [handle, pool] : pools) {
    if (pool->device == device.index) trim(*pool, pool->release_threshold);
  }
  if (device.error) throw Error(*device.error);
}

void Driver::trim(Pool& pool, uint64_t bytes_to_keep) {
  const uint64_t kept = std::clamp(bytes_to_keep, pool.used, pool.reserved);
  devices[pool.device].taken_bytes -= pool.reserved - kept;
  pool.reserved = kept;
}

std::vector<Device*>& context_stack() { return thread_state().contexts; }

void initialise() {
  const std::unique_lock lock = lock_driver();
  if (the_driver) return;
  const Settings settings = Settings::from_environment();
  if (settings.devices == 0) refuse(CUDA_ERROR_NO_DEVICE, "there is no device");
  the_driver = new Driver(settings);
  pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });
}

std::unique_lock<std::mutex> lock_driver() {
  if (is_forked_child) {
    refuse(CUDA_ERROR_NOT_INITIALIZED, "CUDA cannot be used in a child forked after cuInit");
  }
  return std::unique_lock(driver_mutex);
}

Driver* existing_driver() { return the_driver; }

CUresult guarded(const std::function<void()>& body) {
  try {
    body();
    return CUDA_SUCCESS;
  } catch (const Error& error) {
    return report(error);
  } catch (const Fault& fault) {
    return report(to_error(fault));
  } catch (const std::bad_alloc&) {
    return report({CUDA_ERROR_OUT_OF_MEMORY, "out of memory on the host"});
  }
}

CUresult with_driver(const std::function<void(Driver&)>& body) {
  return guarded([&] {
    const std::unique_lock lock = lock_driver();
    if (!the_driver) refuse(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not been called");
    body(*the_driver);
  });
}

CUresult with_device(const std::function<void(Driver&, Device&)>& body) {
  return with_driver([&](Driver& driver) { body(driver, driver.current_device()); });
}

}  // namespace simulator
