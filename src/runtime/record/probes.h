// Reports work to a recorder. Reading the clock can cost more than a small kernel does, so every
// run is counted but only as many are timed as keep that cost near 1%.
#pragma once

#include <span>

#include "runtime/record/recorder.h"

namespace plait::runtime {

/// A point in a device's work, whose time is known once the work before it is done.
struct Mark {
  double seconds = 0;
  std::shared_ptr<void> event;
};

/// Where the kernels of a program, or single ops, report to. Off by default.
struct Probe {
  Recorder* recorder = nullptr;
  int site = Site::kNone;
  /// Whether each timed run also goes on the timeline.
  bool makes_spans = false;
};

/// The kernels of one instance of a program. Several workers may run them at once.
class Tally {
 public:
  struct Entry {
    int site = 0;
    ir::Work work;
    /// The bytes of the arena that hold nothing while it runs.
    int64_t idle_bytes = 0;
  };

  Tally(Probe probe, Device device, std::vector<Entry> entries);
  /// Reports the runs since the last timed one.
  ~Tally();
  Tally(const Tally&) = delete;
  Tally& operator=(const Tally&) = delete;

  /// Counts a run, and tells whether to time it.
  bool count_run() {
    return untold_.fetch_add(1, std::memory_order_relaxed) + 1 >=
           stride_.load(std::memory_order_relaxed);
  }
  /// `marks` has the time before the first kernel, then the time after each.
  void add_timed_run(std::span<const double> marks);

 private:
  void report();

  Probe probe_;
  Device device_;
  std::vector<Entry> entries_;
  std::atomic<int64_t> untold_ = 0;
  std::atomic<int64_t> stride_ = 1;
  std::mutex mutex_;
  /// By entry, the last timing, which also stands for the runs around it.
  std::vector<double> seconds_;
};

/// Times one op that runs outside a program.
class OpTimer {
 public:
  /// Small ops are sampled.
  OpTimer(Probe probe, Device device, ir::Primitive primitive, std::span<const Array* const> inputs,
          const ir::Type& result, const Bindings& sizes);

  /// Tells whether the op was timed, and so should be reported.
  bool stop() {
    if (weight_ > 0) measure();
    return weight_ > 0;
  }
  double seconds() const { return seconds_; }
  void report(const ir::Node& node, const void* identity, std::span<const Array* const> inputs,
              const Array& result) const;

  /// While one lives, every op on this thread is timed, so that the work reported is exact.
  struct Exact {
    Exact();
    ~Exact();
    Exact(const Exact&) = delete;
    Exact& operator=(const Exact&) = delete;
  };

 private:
  void measure();

  Probe probe_;
  Device device_;
  Mark first_;
  /// How many ops this one stands for.
  double weight_ = 0;
  double start_ = 0;
  double seconds_ = 0;
};

}  // namespace plait::runtime
