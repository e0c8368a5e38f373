// The workers that share a loop. They spin briefly between jobs, then sleep.
#pragma once

#include <cstdint>

namespace plait {

namespace detail {
void run_parts(int parts, void (*call)(const void* body, int part), const void* body);
}

/// Calls `body(part)` for each part in [0, parts), and returns when all are done. Part 0 runs on
/// the calling thread. If the pool is busy they all do, so results never depend on who ran a part.
/// The exception of the lowest part that threw is rethrown.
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

/// How many of `workers` are worth waking for work that takes one core about `nanoseconds`.
constexpr int parts_for(double nanoseconds, int workers) {
  // Handing over a part and moving its data between caches takes a few microseconds.
  constexpr double kLeastPerPart = 15'000;
  const double parts = nanoseconds / kLeastPerPart;
  if (parts < 2) return 1;
  return parts < workers ? static_cast<int>(parts) : workers;
}

}  // namespace plait
