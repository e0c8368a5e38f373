#include "backends/cuda/driver/queue.h"

#include <algorithm>
#include <limits>

#include "core/counters.h"
#include "core/device.h"

namespace plait::cuda {
namespace {

using api::check;

/// By device. A block knows only its device when it is freed.
std::array<std::atomic<Queue*>, kMaxDevices> queues;
thread_local std::span<const uint64_t> launch_bounds;

api::Pointer pointer_to(const std::byte* data) { return reinterpret_cast<api::Pointer>(data); }

}  // namespace

LaunchBounds::LaunchBounds(std::span<const uint64_t> ranges) { launch_bounds = ranges; }
LaunchBounds::~LaunchBounds() { launch_bounds = {}; }

Queue::Current::Current(const Queue& queue) : driver_(api::driver()) {
  check(driver_.push_context(queue.context_), "entering the GPU's context");
}

Queue::Current::~Current() {
  api::Context popped = nullptr;
  driver_.pop_context(&popped);
}

Queue::Queue(int index) : device_(cuda_device(index)) {
  const auto starting = [](api::Result result) { check(result, "starting the GPU"); };
  const api::Driver& loaded = api::driver();
  int handle = 0;
  starting(loaded.device_at(&handle, index));
  std::array<char, 256> name{};
  starting(loaded.device_name(name.data(), name.size() - 1, handle));
  name_ = name.data();
  int minor = 0;
  starting(loaded.device_attribute(&capability_, api::kCapabilityMajor, handle));
  starting(loaded.device_attribute(&minor, api::kCapabilityMinor, handle));
  capability_ = capability_ * 10 + minor;
  starting(loaded.retain_context(&context_, handle));

  const Current driver(*this);
  starting(driver->create_stream(&stream_, api::kNonBlocking));
  starting(driver->create_stream(&upload_stream_, api::kNonBlocking));
  const api::PoolProperties properties{.device = index};
  starting(driver->create_pool(&pool_, &properties));
  // Otherwise the pool unmaps its free memory at each wait, and every step maps it again.
  uint64_t kept = std::numeric_limits<uint64_t>::max();
  starting(driver->set_pool_attribute(pool_, api::kReleaseThreshold, &kept));
  // Otherwise an upload may be given memory that the running step frees, and wait for that step.
  int waits = 0;
  starting(driver->set_pool_attribute(pool_, api::kReuseByWaiting, &waits));
  queues[index_of(device_)] = this;
}

DeviceStats Queue::stats() const {
  size_t free = 0;
  size_t total = 0;
  check(Current(*this)->memory_info(&free, &total), "reading the GPU's memory");
  const MemoryCounters& memory = memory_of(device_);
  return {.live_bytes = memory.live_bytes,
          .peak_bytes = memory.peak_bytes,
          .total_bytes = static_cast<int64_t>(total),
          .driver_bytes = static_cast<int64_t>(total - free),
          .launches = launches_,
          .bytes_to_device = bytes_to_device_,
          .bytes_to_host = bytes_to_host_};
}

std::byte* Queue::take(int64_t bytes, api::Stream stream) {
  api::Pointer pointer = 0;
  const auto attempt = [&] {
    return Current(*this)->allocate(&pointer, std::max<int64_t>(bytes, 1), pool_, stream);
  };
  api::Result result = attempt();
  if (result == api::kOutOfMemory) {
    trim();
    result = attempt();
  }
  if (result == api::kOutOfMemory) {
    const DeviceStats now = stats();
    fail<MemoryError>(
        "cannot allocate {} bytes on {}: of its {}, plait has {} in use and all processes have {}.",
        bytes, device_, now.total_bytes, now.live_bytes, now.driver_bytes);
  }
  check(result, "allocating");
  return reinterpret_cast<std::byte*>(pointer);  // NOLINT(performance-no-int-to-ptr)
}

Block Queue::adopt(std::byte* data, int64_t bytes) const {
  return {data, bytes, device_, [](Device device, std::byte* own) noexcept {
            queues[index_of(device)].load()->release(own);
          }};
}

Block Queue::allocate(int64_t bytes) { return adopt(take(bytes, stream_), bytes); }

Block Queue::upload(const std::byte* from, int64_t bytes) {
  if (bytes == 0) return allocate(0);
  std::byte* data = take(bytes, upload_stream_);
  const Current driver(*this);
  const api::Result copied = driver->copy_to_device(pointer_to(data), from, bytes, upload_stream_);
  const api::Result waited = driver->synchronize_stream(upload_stream_);
  Block block = adopt(data, bytes);
  check(copied != api::kSuccess ? copied : waited, "copying to the GPU");
  bytes_to_device_ += bytes;
  return block;
}

/// It fails only when the context is lost, which the next call that can throw reports.
template <class Destroy>
void Queue::dispose(const Destroy& destroy) noexcept {
  if (api::is_forked()) return;
  const api::Driver& driver = api::driver();
  if (driver.push_context(context_) != api::kSuccess) return;
  destroy(driver);
  api::Context popped = nullptr;
  driver.pop_context(&popped);
}

void Queue::release(std::byte* data) noexcept {
  dispose([&](const api::Driver& driver) { driver.free(pointer_to(data), stream_); });
}

void Queue::trim() {
  finish();
  check(Current(*this)->trim_pool(pool_, 0), "freeing memory");
}

void Queue::copy_to_device(std::byte* to, const void* from, int64_t bytes) {
  if (bytes == 0) return;
  check(Current(*this)->copy_to_device(pointer_to(to), from, bytes, stream_), "copying to the GPU");
  finish();
  bytes_to_device_ += bytes;
}

void Queue::copy_to_host(void* to, const std::byte* from, int64_t bytes) {
  if (bytes == 0) return;
  check(Current(*this)->copy_to_host(to, pointer_to(from), bytes, stream_), "copying from the GPU");
  finish();
  bytes_to_host_ += bytes;
}

void Queue::copy(std::byte* to, const std::byte* from, int64_t bytes) {
  if (bytes == 0) return;
  check(Current(*this)->copy_on_device(pointer_to(to), pointer_to(from), bytes, stream_),
        "copying");
}

void Queue::clear(std::byte* data, int64_t bytes) {
  if (bytes == 0) return;
  check(Current(*this)->set_bytes(pointer_to(data), 0, bytes, stream_), "clearing memory");
}

void Queue::launch(api::Function function, Grid grid, const void* arguments) {
  if (grid.blocks == 0) return;
  const Current driver(*this);
  if (!launch_bounds.empty()) {
    driver->set_bounds(launch_bounds.data(), static_cast<int>(launch_bounds.size() / 2));
  }
  void* parameter = const_cast<void*>(arguments);
  check(driver->launch(function, grid.blocks, 1, 1, grid.threads, 1, 1, 0, stream_, &parameter,
                       nullptr),
        "launching a kernel");
  launches_.fetch_add(1, std::memory_order_relaxed);
}

Event Queue::record(int flags) {
  const Current driver(*this);
  api::Event made = nullptr;
  check(driver->create_event(&made, flags), "making an event");
  Event event(made, [this](api::Event own) {
    dispose([own](const api::Driver& loaded) { loaded.destroy_event(own); });
  });
  check(driver->record_event(made, stream_), "recording an event");
  return event;
}

void Queue::wait(const Event& event) {
  check(Current(*this)->synchronize_event(event.get()), "running its work");
}

double Queue::seconds_between(const Event& first, const Event& second) {
  float milliseconds = 0;
  check(Current(*this)->elapsed_time(&milliseconds, first.get(), second.get()), "reading a time");
  return milliseconds * 1e-3;
}

void Queue::precede(api::Stream other) {
  const Event event = record(api::kUntimed);
  check(Current(*this)->wait_for_event(other, event.get(), 0), "ordering another stream");
}

void Queue::finish() { check(Current(*this)->synchronize_stream(stream_), "running its work"); }

void Queue::finish_context() noexcept {
  dispose([](const api::Driver& driver) { driver.synchronize_context(); });
}

}  // namespace plait::cuda
