#include "core/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <deque>
#include <exception>
#include <thread>

#include "core/interrupt.h"
#include "core/machine.h"
#include "core/worker_thread.h"
#include "plait/system.h"

namespace plait {
namespace {

/// Long enough to bridge the Python between two training steps, short enough to be no load.
constexpr auto kSpinTime = std::chrono::microseconds(200);
/// After a share this long, the others may need long enough for an interrupt to matter.
constexpr auto kLongShare = std::chrono::milliseconds(100);

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

void wait_until(const std::atomic<int>& flag, int wanted) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  for (int spins = 1; flag.load(std::memory_order_acquire) != wanted; ++spins) {
    if (spins % 64 != 0) {
      relax();
    } else if (std::chrono::steady_clock::now() < deadline) {
      // With more workers than free cores, the thread being waited for needs this one's.
      std::this_thread::yield();
    } else {
      flag.wait(1 - wanted, std::memory_order_acquire);
    }
  }
}

class Pool {
 public:
  using Call = void (*)(const void*, int);

  /// Returns false, having done nothing, if another job has the pool.
  bool try_run(int parts, Call call, const void* body) {
    if (taken_.exchange(true, std::memory_order_acquire)) return false;
    const int helpers = hire(std::min(parts, thread_count()) - 1);
    job_ = {call, body, parts, helpers + 1};
    for (int i = 0; i < helpers; ++i) {
      workers_[i].busy.store(1, std::memory_order_release);
      workers_[i].busy.notify_all();
    }
    const auto start = std::chrono::steady_clock::now();
    std::exception_ptr error = run_share(0);
    if (!error && std::chrono::steady_clock::now() - start > kLongShare) {
      error = watch_for_stop(helpers);
    }
    if (error) is_stopped_ = true;
    for (int i = 0; i < helpers; ++i) {
      wait_until(workers_[i].busy, 0);
      if (!error) error = workers_[i].error;
      workers_[i].error = nullptr;
    }
    if (error) is_stopped_ = false;
    taken_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    return true;
  }

 private:
  struct Job {
    Call call = nullptr;
    const void* body = nullptr;
    int parts = 0;
    int threads = 0;
  };

  struct alignas(128) Worker {
    std::atomic<int> busy = 0;
    std::exception_ptr error;
  };

  std::exception_ptr run_share(int thread) const noexcept {
    try {
      const int end = (thread + 1) * job_.parts / job_.threads;
      for (int part = thread * job_.parts / job_.threads; part < end; ++part) {
        job_.call(job_.body, part);
      }
      return nullptr;
    } catch (...) {
      return std::current_exception();
    }
  }

  /// Waits for the helpers, unless an interrupt comes first.
  std::exception_ptr watch_for_stop(int helpers) const noexcept {
    try {
      for (int i = 0; i < helpers; ++i) {
        for (; workers_[i].busy.load(std::memory_order_acquire) != 0; check_for_stop()) {
          std::this_thread::sleep_for(kSpinTime);
        }
      }
      return nullptr;
    } catch (...) {
      return std::current_exception();
    }
  }

  /// Starts threads until there are `wanted` or the system refuses, and returns how many to use.
  int hire(int wanted) {
    while (std::ssize(workers_) < wanted) {
      Worker& worker = workers_.emplace_back();
      const auto thread = static_cast<int>(workers_.size());
      if (!start_worker([this, &worker, thread] { serve(worker, thread); })) {
        workers_.pop_back();
        return thread - 1;
      }
    }
    return wanted;
  }

  [[noreturn]] void serve(Worker& worker, int thread) {
    stop_kernels_on(is_stopped_);
    while (true) {
      wait_until(worker.busy, 1);
      worker.error = run_share(thread);
      worker.busy.store(0, std::memory_order_release);
      worker.busy.notify_all();
    }
  }

  std::atomic<bool> taken_ = false;
  /// Set when the caller's share has thrown, which makes the others' useless.
  std::atomic<bool> is_stopped_ = false;
  Job job_;
  std::deque<Worker> workers_;
};

/// Never destroyed: its threads outlive main. A forked child has none of them, so it starts anew.
Pool& pool() {
  static Pool* instance = [] {
    pthread_atfork(nullptr, nullptr, [] { instance = new Pool; });
    return new Pool;
  }();
  return *instance;
}

}  // namespace

void detail::run_parts(int parts, void (*call)(const void*, int), const void* body) {
  if (parts > 1 && thread_count() > 1 && pool().try_run(parts, call, body)) return;
  for (int part = 0; part < parts; ++part) call(body, part);
}

int thread_count() {
  static const int count =
      choose_thread_count(std::getenv("PLAIT_NUM_THREADS"), affinity_count(), cgroup_cpu_quota());
  return count;
}

}  // namespace plait
