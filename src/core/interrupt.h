// Lets an interrupt stop a long kernel, on whichever threads share it.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>

namespace plait {

/// While one lives, this thread's kernels run to their end: they are writing variables.
class Uninterruptible {
 public:
  Uninterruptible();
  ~Uninterruptible();
  Uninterruptible(const Uninterruptible&) = delete;
  Uninterruptible& operator=(const Uninterruptible&) = delete;
};

/// Thrown on a worker that was told to stop. Nobody sees it: the caller has an error of its own.
struct KernelStopped : std::exception {};

/// Makes this thread a worker, which never asks the host and stops when `is_stopped` is set.
void stop_kernels_on(const std::atomic<bool>& is_stopped);

/// Throws if the kernel that this thread is running should stop.
void check_for_stop();

/// Calls `check_for_stop` after every few milliseconds of work, without reading the clock.
class StopCheck {
 public:
  /// A unit of `work` takes up to a few nanoseconds.
  void after(int64_t work) {
    left_ -= work;
    if (left_ > 0) return;
    left_ = kInterval;
    check_for_stop();
  }

 private:
  static constexpr int64_t kInterval = int64_t{1} << 21;

  int64_t left_ = kInterval;
};

}  // namespace plait
