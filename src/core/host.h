// What the language that embeds plait can do for it.
#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace plait {

struct Host {
  /// The "file:line" of the user's code that is running, or "".
  std::string (*user_location)() = [] { return std::string(); };
  /// Called now and then during long work, on the calling thread. It throws to stop the work.
  void (*check_interrupt)() = [] {};
  /// Where the host's packages are, among which NVIDIA's wheels may be.
  std::vector<std::string> package_folders;
};

/// Set its members once, before any other use of plait.
inline Host& host() {
  static Host instance;
  return instance;
}

/// Calls `check_interrupt` if this thread has not for a while, since that may take a lock.
inline void poll_interrupt() {
  using Clock = std::chrono::steady_clock;
  thread_local Clock::time_point next;
  if (const auto now = Clock::now(); now >= next) {
    next = now + std::chrono::milliseconds(50);
    host().check_interrupt();
  }
}

}  // namespace plait
