#include "backends/cuda/driver/queue.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/counters.h"
#include "core/device.h"

namespace plait::cuda {
namespace {

using api::check;

/// By device. A block knows only its device when it is freed.
std::array<std::atomic<Queue*>, kMaxDevices> queues;
thread_local std::span<const uint64_t> launch_bounds;
// By device.
thread_local std::array<LaunchSink*, kMaxDevices> sinks;
thread_local std::array<const std::byte*, kMaxDevices> stops;

api::Pointer pointer_to(const std::byte* data) { return reinterpret_cast<api::Pointer>(data); }

}  // namespace

LaunchBounds::LaunchBounds(std::span<const uint64_t> ranges) { launch_bounds = ranges; }
LaunchBounds::~LaunchBounds() { launch_bounds = {}; }

Queue::Current::Current(const Queue& queue) : driver_(api::driver()) {
  if (LaunchSink* sink = sinks[index_of(queue.device_)]) sink->flush();
  check(driver_.push_context(queue.context_), "entering the GPU's context");
}

Queue::Current::~Current() {
  api::Context popped = nullptr;
  driver_.pop_context(&popped);
}

void Queue::Current::bound_next_launch(std::span<const uint64_t> bounds) const {
  if (!bounds.empty()) driver_.set_bounds(bounds.data(), static_cast<int>(bounds.size() / 2));
}

Queue::Diversion::Diversion(const Queue& queue, LaunchSink& sink) : device_(queue.device_) {
  sinks[index_of(device_)] = &sink;
}

Queue::Diversion::~Diversion() { sinks[index_of(device_)] = nullptr; }

Queue::Queue(int index) : device_(cuda_device(index)) {
  const auto starting = [](api::Result result) { check(result, "starting the GPU"); };
  const api::Driver& loaded = api::driver();
  int handle = 0;
  starting(loaded.device_at(&handle, index));
  std::array<char, 256> name{};
  starting(loaded.device_name(name.data(), name.size() - 1, handle));
  name_ = name.data();
  const auto attribute = [&](int which) {
    int value = 0;
    starting(loaded.device_attribute(&value, which, handle));
    return value;
  };
  capability_ = attribute(api::kCapabilityMajor) * 10 + attribute(api::kCapabilityMinor);
  card_ = {attribute(api::kMultiprocessors), attribute(api::kMostSharedBytes)};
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

Block Queue::allocate_arena(int64_t bytes) {
  api::driver();  // It throws in a forked child, where another thread may have held the lock.
  std::unique_lock lock(arena_.mutex);
  const bool recurs = std::exchange(arena_.bytes, bytes) == bytes;
  std::byte* data = std::exchange(arena_.is_spare, false) ? arena_.data : nullptr;
  if (data == nullptr || !recurs) {
    arena_.data = nullptr;
    lock.unlock();
    if (data != nullptr) release(data);
    data = take(bytes, stream_);
    lock.lock();
    if (recurs && arena_.bytes == bytes && arena_.data == nullptr) arena_.data = data;
  }
  lock.unlock();
  return {data, bytes, device_, [](Device device, std::byte* own) noexcept {
            queues[index_of(device)].load()->release_arena(own);
          }};
}

void Queue::release_arena(std::byte* data) noexcept {
  if (api::is_forked()) return;
  std::unique_lock lock(arena_.mutex);
  // Launches that a sink still holds would come after another thread's use of it.
  if (data == arena_.data && !is_diverted()) {
    arena_.is_spare = true;
    return;
  }
  if (data == arena_.data) arena_.data = nullptr;
  lock.unlock();
  release(data);
}

void Queue::drop_spare_arena() noexcept {
  std::unique_lock lock(arena_.mutex);
  if (!std::exchange(arena_.is_spare, false)) return;
  std::byte* data = std::exchange(arena_.data, nullptr);
  lock.unlock();
  release(data);
}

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
  try {
    destroy(Current(*this));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
}

void Queue::release(std::byte* data) noexcept {
  dispose([&](const Current& driver) { driver->free(pointer_to(data), stream_); });
}

void Queue::trim() {
  drop_spare_arena();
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

bool Queue::is_diverted() const { return sinks[index_of(device_)] != nullptr; }

void Queue::stop_at(const std::byte* fault) { stops[index_of(device_)] = fault; }

bool Queue::may_stop() const { return stops[index_of(device_)] != nullptr; }

void Queue::launch(api::Function function, Grid grid, std::span<const std::byte> arguments) {
  if (grid.blocks == 0) return;
  const KernelLaunch launch{function, grid, arguments, stops[index_of(device_)], launch_bounds};
  if (is_diverted()) return sinks[index_of(device_)]->add(launch);
  launch_now(launch);
}

void Queue::launch_now(const KernelLaunch& launch) {
  const auto& [function, grid, arguments, stop, bounds] = launch;
  const Current driver(*this);
  driver.bound_next_launch(bounds);
  check(driver->launch(function, grid.blocks, 1, 1, grid.threads, 1, 1, grid.shared_bytes, stream_,
                       launch.parameters().data(), nullptr),
        "launching a kernel");
  launches_.fetch_add(1, std::memory_order_relaxed);
}

void Queue::launch_graph(api::GraphExec graph, int64_t kernels) {
  check(Current(*this)->launch_graph(graph, stream_), "launching a graph");
  launches_.fetch_add(kernels, std::memory_order_relaxed);
}

void Queue::destroy_graph(api::Graph graph, api::GraphExec executable) noexcept {
  dispose([&](const Current& driver) {
    if (executable != nullptr) driver->destroy_executable(executable);
    driver->destroy_graph(graph);
  });
}

Event Queue::record(int flags) {
  const Current driver(*this);
  api::Event made = nullptr;
  check(driver->create_event(&made, flags), "making an event");
  Event event(made, [this](api::Event own) {
    dispose([own](const Current& loaded) { loaded->destroy_event(own); });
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
  dispose([](const Current& driver) { driver->synchronize_context(); });
}

}  // namespace plait::cuda
