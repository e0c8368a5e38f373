// Replays a program's launches as CUDA graphs, which cost the host a fraction as much.
//
// The program runs on the host each time, and its launches are noted instead of made. A graph is
// used only once its nodes have those very arguments, so no address, size or number is ever stale.
#pragma once

#include <exception>
#include <functional>
#include <mutex>
#include <vector>

#include "backends/cuda/driver/queue.h"

namespace plait::cuda {

/// The graphs of one program at one set of sizes. It is safe from any thread.
class Replay : private LaunchSink {
 public:
  explicit Replay(Queue& queue) : queue_(queue) {}
  ~Replay() override;
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;

  /// All that `program` launches has been queued when this returns or throws.
  void run(const std::function<void()>& program);

 private:
  /// The launches between two other calls to the driver, such as a wait.
  struct Segment {
    api::Graph graph = nullptr;
    api::GraphExec executable = nullptr;
    std::vector<api::GraphNode> nodes;
    /// What the nodes hold.
    std::vector<Command> commands;
    /// The kernels of the last run that the graph did not suit.
    std::vector<api::Function> last_seen;
  };

  void add(const KernelLaunch& launch) override;
  void flush() override;

  void launch(std::span<const Command> commands);
  /// Tells whether the segment's graph now holds `commands`.
  bool update(Segment& segment, std::span<const Command> commands);
  void build(Segment& segment, std::span<const Command> commands);
  void destroy(Segment& segment) noexcept;

  Queue& queue_;
  std::mutex mutex_;
  bool has_run_ = false;
  std::vector<Segment> segments_;
  size_t next_segment_ = 0;
  /// The first `noted_` are not yet queued. The rest keep their memory for the next run.
  std::vector<Command> commands_;
  size_t noted_ = 0;
  /// Freeing memory flushes too, and cannot throw. The run must still end in that error.
  std::exception_ptr failure_;
};

}  // namespace plait::cuda
