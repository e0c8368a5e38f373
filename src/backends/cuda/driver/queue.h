// One GPU's memory, and the stream that all of plait's work on it runs in.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "backends/cuda/driver/api.h"
#include "core/allocator.h"

namespace plait::cuda {

using Event = std::shared_ptr<api::OpaqueEvent>;

struct Grid {
  int64_t blocks = 0;
  int threads = 0;
  /// For each block, beyond what the kernel declares.
  int64_t shared_bytes = 0;

  bool operator==(const Grid&) const = default;
};

/// What kernels are planned for.
struct Card {
  int64_t multiprocessors = 0;
  /// The most that a block may have.
  int64_t shared_bytes = 0;
};

template <template <class> class List>
struct LaunchOf {
  api::Function function = nullptr;
  Grid grid;
  /// The kernel's two parameters.
  List<std::byte> arguments;
  const std::byte* stop = nullptr;
  /// As for `LaunchBounds`.
  List<uint64_t> bounds;

  /// As the driver takes them, and copies them.
  std::array<void*, 2> parameters() const {
    return {const_cast<std::byte*>(arguments.data()),
            static_cast<void*>(const_cast<const std::byte**>(&stop))};
  }
};

template <class T>
using Borrowed = std::span<const T>;
template <class T>
using Owned = std::vector<T>;
using KernelLaunch = LaunchOf<Borrowed>;
using Command = LaunchOf<Owned>;

/// Takes launches in place of the driver.
class LaunchSink {
 public:
  virtual ~LaunchSink() = default;
  virtual void add(const KernelLaunch& launch) = 0;
  /// Queues all that it has taken. Any other call to the driver does this first.
  virtual void flush() = 0;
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
    /// Or the next node of a graph. Only the simulator is given any `bounds`.
    void bound_next_launch(std::span<const uint64_t> bounds) const;

   private:
    const api::Driver& driver_;
  };

  /// While one lives, this thread's launches go to `sink`.
  class Diversion {
   public:
    Diversion(const Queue& queue, LaunchSink& sink);
    ~Diversion();
    Diversion(const Diversion&) = delete;
    Diversion& operator=(const Diversion&) = delete;

   private:
    Device device_;
  };

  explicit Queue(int index);

  const std::string& name() const { return name_; }
  /// Such as 90.
  int capability() const { return capability_; }
  const Card& card() const { return card_; }
  api::Stream stream() const { return stream_; }
  /// Those fields that are not about kernels' code.
  DeviceStats stats() const;

  Block allocate(int64_t bytes);
  /// One whose size recurs is kept for the next, so that a graph's addresses need no update.
  Block allocate_arena(int64_t bytes);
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
  /// `arguments` is the kernel's first parameter.
  void launch(api::Function function, Grid grid, std::span<const std::byte> arguments);
  /// This thread's launches from now on do nothing if `fault` holds one. It may be null.
  void stop_at(const std::byte* fault);
  bool may_stop() const;
  bool is_diverted() const;
  /// These two pass by a `Diversion`.
  void launch_now(const KernelLaunch& launch);
  void launch_graph(api::GraphExec graph, int64_t kernels);
  /// `executable` may be null, or still running.
  void destroy_graph(api::Graph graph, api::GraphExec executable) noexcept;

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
  void release_arena(std::byte* data) noexcept;
  void drop_spare_arena() noexcept;
  template <class Destroy>
  void dispose(const Destroy& destroy) noexcept;
  Block adopt(std::byte* data, int64_t bytes) const;

  Device device_;
  std::string name_;
  int capability_ = 0;
  Card card_;
  api::Context context_ = nullptr;
  api::Stream stream_ = nullptr;
  api::Stream upload_stream_ = nullptr;
  api::Pool pool_ = nullptr;
  /// The newest arena, if the one before it had the same size.
  struct {
    std::mutex mutex;
    std::byte* data = nullptr;
    int64_t bytes = -1;
    bool is_spare = false;
  } arena_;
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
