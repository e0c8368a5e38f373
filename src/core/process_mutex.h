// A mutex that a forked child finds unlocked.
#pragma once

#include <pthread.h>

#include <atomic>
#include <memory>

namespace plait {

/// How many forks lie between this process and the one that first asked.
inline int fork_depth() {
  static int depth = [] {
    pthread_atfork(nullptr, nullptr, [] { ++depth; });
    return 0;
  }();
  return depth;
}

/// The thread that held a mutex at a fork does not exist in the child, and would never unlock it.
/// So each process has a `Mutex` of its own.
template <class Mutex>
class ProcessMutex {
 public:
  ProcessMutex() = default;
  ProcessMutex(const ProcessMutex&) = delete;
  ProcessMutex& operator=(const ProcessMutex&) = delete;
  ~ProcessMutex() { delete own_.load(); }

  Mutex& get() {
    Own* own = own_.load(std::memory_order_acquire);
    if (own->depth == fork_depth()) return own->mutex;
    auto fresh = std::make_unique<Own>();
    // The parent's is never destroyed, since it may be locked.
    if (own_.compare_exchange_strong(own, fresh.get())) own = fresh.release();
    return own->mutex;
  }

 private:
  struct Own {
    int depth = fork_depth();
    Mutex mutex;
  };

  std::atomic<Own*> own_ = new Own;
};

}  // namespace plait
