// The workers that share a loop. They spin during a call and briefly after it, then sleep.
#pragma once

#include <chrono>
#include <cstdint>

namespace plait {

namespace detail {
void run_parts(int parts, void (*call)(const void* body, int part), const void* body);
}

/// Calls `body(part)` for each part in [0, parts), and returns when all are done. Part 0 runs on
/// the calling thread, and so does any that no worker has begun by the time that it is free. The
/// results must therefore not depend on who runs a part. The exception of the lowest part that
/// threw is rethrown.
template <class Body>
void run_parts(int parts, const Body& body) {
  if (parts == 1) {
    body(0);
    return;
  }
  detail::run_parts(
      parts, [](const void* erased, int part) { (*static_cast<const Body*>(erased))(part); },
      &body);
}

/// How many of `workers` are worth a part of work that takes one core about `nanoseconds`.
int parts_for(double nanoseconds, int workers);

/// While one lives, more jobs are on their way, and workers that are awake stay so.
class KeepWorkersAwake {
 public:
  KeepWorkersAwake();
  ~KeepWorkersAwake();
  KeepWorkersAwake(const KeepWorkersAwake&) = delete;
  KeepWorkersAwake& operator=(const KeepWorkersAwake&) = delete;
};

/// For tests: a worker that finds a job waits this long before it tries to claim its share, as on a
/// host that is slow to run it. `PLAIT_TEST_WORKER_DELAY_US` gives the first value.
void set_worker_delay(std::chrono::microseconds delay);

}  // namespace plait
