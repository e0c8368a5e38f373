// One GPU's memory, and the stream that all of plait's work on it runs in.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>

#include "backends/cuda/driver/api.h"
#include "core/allocator.h"

namespace plait::cuda {

using Event = std::shared_ptr<api::OpaqueEvent>;

struct Grid {
  int64_t blocks = 0;
  int threads = 0;
};

/// Unless a function says that it waits, it only queues. All are safe from any thread, and do
/// nothing for 0 bytes or blocks. Its driver objects are left to the end of the process.
class Queue {
 public:
  /// Makes the GPU's context current on this thread. Other libraries share it.
  class Current {
   public:
    explicit Current(const Queue& queue);
    ~Current();
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
    const api::Driver* operator->() const { return &driver_; }

   private:
    const api::Driver& driver_;
  };

  explicit Queue(int index);

  const std::string& name() const { return name_; }
  /// Such as 90.
  int capability() const { return capability_; }
  api::Stream stream() const { return stream_; }
  /// Those fields that are not about kernels' code.
  DeviceStats stats() const;

  Block allocate(int64_t bytes);
  /// Waits for the copy, which runs beside the queued work.
  Block upload(const std::byte* from, int64_t bytes);
  /// For memory that is on no count.
  std::byte* allocate_uncounted(int64_t bytes) { return take(bytes, stream_); }
  void release(std::byte* data) noexcept;
  /// Waits, and gives the driver back the memory that the pool keeps for reuse.
  void trim();

  /// These two wait.
  void copy_to_device(std::byte* to, const void* from, int64_t bytes);
  void copy_to_host(void* to, const std::byte* from, int64_t bytes);
  void copy(std::byte* to, const std::byte* from, int64_t bytes);
  void clear(std::byte* data, int64_t bytes);
  /// `arguments` is the kernel's one parameter.
  void launch(api::Function function, Grid grid, const void* arguments);

  /// `flags` is `api::kTimed` or `api::kUntimed`.
  Event record(int flags);
  void wait(const Event& event);
  double seconds_between(const Event& first, const Event& second);
  /// Has another library's stream wait for what is queued now.
  void precede(api::Stream other);
  void finish();
  /// Also waits for other libraries' streams, before memory that they were lent is freed.
  void finish_context() noexcept;

 private:
  std::byte* take(int64_t bytes, api::Stream stream);
  template <class Destroy>
  void dispose(const Destroy& destroy) noexcept;
  Block adopt(std::byte* data, int64_t bytes) const;

  Device device_;
  std::string name_;
  int capability_ = 0;
  api::Context context_ = nullptr;
  api::Stream stream_ = nullptr;
  api::Stream upload_stream_ = nullptr;
  api::Pool pool_ = nullptr;
  std::atomic<int64_t> launches_ = 0;
  std::atomic<int64_t> bytes_to_device_ = 0;
  std::atomic<int64_t> bytes_to_host_ = 0;
};

/// While one lives, the simulator lets this thread's launches touch only these ranges of addresses,
/// each a begin and an end. One allocation holds many values, and would hide an overrun.
class LaunchBounds {
 public:
  explicit LaunchBounds(std::span<const uint64_t> ranges);
  ~LaunchBounds();
  LaunchBounds(const LaunchBounds&) = delete;
  LaunchBounds& operator=(const LaunchBounds&) = delete;
};

}  // namespace plait::cuda
