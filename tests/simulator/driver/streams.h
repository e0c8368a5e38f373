// Streams and events: queues of work that runs only when the host waits for it.
//
// Order is kept in vector clocks, so waiting for an event queues nothing. It only raises the clock
// that the stream's later work will carry.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "driver/error.h"

namespace simulator {

// For each stream, by its index, a count of its tasks.
class Clock {
 public:
  uint64_t operator[](size_t stream) const { return stream < counts_.size() ? counts_[stream] : 0; }
  void raise(size_t stream, uint64_t count);
  void merge(const Clock& other);

 private:
  std::vector<uint64_t> counts_;
};

// A task's place in the order of all work.
struct Position {
  size_t stream = 0;
  Clock clock;  // Counts the task and all that is certain to finish before it.

  bool precedes(const Position& later) const { return later.clock[stream] >= clock[stream]; }
};

// The first fault on a device, which every later call there returns.
using StickyError = std::optional<Error>;

struct Stream {
  struct Task {
    Position position;
    bool is_kernel;
    std::function<void(const Position&)> run;
  };

  enum Kind { kLegacy, kBlocking, kNonBlocking };

  size_t index;
  int device;
  Kind kind;
  StickyError* error;
  Clock clock;  // What its next task will follow.
  std::deque<Task> tasks;
  size_t queued_kernels = 0;
};

struct Event {
  struct Record {
    Position position;
    std::chrono::steady_clock::time_point time;
    bool was_polled = false;
  };

  int device;
  bool is_timed;
  std::shared_ptr<Record> record;  // The latest, if any.
};

class Scheduler {
 public:
  Stream& add_stream(int device, Stream::Kind kind, StickyError& error);
  // Null if `handle` is no stream.
  Stream* find(const void* handle);

  // A Fault that `run` throws sticks to the stream's device, whose later tasks are dropped.
  Position enqueue(Stream& stream, std::function<void(const Position&)> run,
                   bool is_kernel = false);

  // Runs the tasks that `clock` counts, and no others.
  void run_until(const Clock& clock);
  void run_device(int device);

  bool has_run(const Position& position) const;
  // Whether every task that has yet to run follows `position`.
  bool precedes_all_pending(const Position& position) const;
  bool has_kernels_beside(const Stream& stream) const;

 private:
  void run_next(Stream& stream);

  std::deque<Stream> streams_;
  Clock finished_;
};

}  // namespace simulator
