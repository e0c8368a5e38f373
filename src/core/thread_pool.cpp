// Each worker has a mailbox, in which the caller offers it a fixed share of a job's parts. So a
// worker meets the same data job after job. But an offer belongs to whichever thread claims it, so
// nobody waits for a worker that is asleep or has lost its core.
#include "core/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <exception>
#include <thread>
#include <utility>
#include <vector>

#include "core/arithmetic.h"
#include "core/interrupt.h"
#include "core/machine.h"
#include "core/worker_thread.h"
#include "plait/system.h"

namespace plait {
namespace {

using Clock = std::chrono::steady_clock;

/// Long enough to bridge the Python between two calls of a large model, short enough to be no load.
constexpr auto kSpinTime = std::chrono::milliseconds(2);
/// A call that has had no job for this long is waiting, as for a dataset, or cannot use workers.
constexpr auto kSpinTimeInCall = std::chrono::milliseconds(20);
/// How often a caller that waits asks whether it was interrupted.
constexpr auto kPollTime = std::chrono::milliseconds(1);

std::atomic<int> running_calls = 0;

std::atomic<int64_t>& worker_delay() {
  static std::atomic<int64_t> microseconds = [] {
    const char* text = std::getenv("PLAIT_TEST_WORKER_DELAY_US");
    return text != nullptr ? std::strtoll(text, nullptr, 10) : 0;
  }();
  return microseconds;
}

/// Spins for a few microseconds at most, and tells whether `is_done()` came true.
template <class IsDone>
bool spin_briefly(const IsDone& is_done) {
  constexpr int kSpins = 256;
  for (int i = 0; i < kSpins; ++i) {
    if (is_done()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }
  // With more threads than free cores, the one being waited for needs this one's.
  std::this_thread::yield();
  return false;
}

class Pool {
 public:
  using Call = void (*)(const void*, int);

  /// Returns false, having done nothing, if another job has the pool.
  bool try_run(int parts, Call call, const void* body) {
    if (is_taken_.exchange(true, std::memory_order_acquire)) return false;
    const int threads = 1 + hire(std::min(parts, thread_count()) - 1);
    for (int i = 1; i < threads; ++i) mailboxes_[i].offer({call, body, share(parts, i, threads)});
    std::exception_ptr error = Share{call, body, share(parts, 0, threads)}.run();
    if (error) is_stopped_ = true;
    for (int i = 1; i < threads; ++i) {
      Mailbox& mailbox = mailboxes_[i];
      if (!mailbox.claim()) continue;
      if (is_stopped_) mailbox.share.parts = {};
      if (mailbox.run()) is_stopped_ = true;
    }
    for (int i = 1; i < threads; ++i) {
      wait_for(mailboxes_[i], error);
      if (!mailboxes_[i].error) continue;
      std::exception_ptr own = std::exchange(mailboxes_[i].error, nullptr);
      if (!error) error = std::move(own);
    }
    if (error) is_stopped_ = false;
    is_taken_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    return true;
  }

 private:
  struct Share {
    Call call = nullptr;
    const void* body = nullptr;
    Range parts;

    std::exception_ptr run() const noexcept {
      try {
        for (int64_t part = parts.begin; part < parts.end; ++part) {
          call(body, static_cast<int>(part));
        }
      } catch (const KernelStopped&) {
        return nullptr;
      } catch (...) {
        return std::current_exception();
      }
      return nullptr;
    }
  };

  /// One cache line, with the one that the processor fetches along with it.
  struct alignas(128) Mailbox {
    enum class State : uint8_t { Empty, Offered, Claimed };

    std::atomic<State> state = State::Empty;
    /// An int, which the system can wait on.
    std::atomic<int> is_asleep = 0;
    Share share;
    std::exception_ptr error;

    bool is(State wanted) const { return state.load() == wanted; }

    void offer(const Share& next) {
      share = next;
      state = State::Offered;
      if (is_asleep != 0 && is_asleep.exchange(0) != 0) is_asleep.notify_one();
    }

    bool claim() {
      State expected = State::Offered;
      return is(expected) && state.compare_exchange_strong(expected, State::Claimed);
    }

    /// For the thread that has claimed it. Tells whether it threw.
    bool run() {
      error = share.run();
      const bool threw = error != nullptr;
      state.store(State::Empty, std::memory_order_release);
      return threw;
    }

    /// It also returns if it was woken for an offer that another thread has claimed since.
    void await_offer() {
      const auto is_offered = [&] { return is(State::Offered); };
      if (spin_briefly(is_offered)) return;
      for (const auto start = Clock::now(); !spin_briefly(is_offered);) {
        const auto waited = Clock::now() - start;
        if (waited < kSpinTime || (running_calls > 0 && waited < kSpinTimeInCall)) continue;
        is_asleep = 1;
        if (!is_offered()) is_asleep.wait(1);
        is_asleep = 0;
        return;
      }
    }
  };

  /// An interrupt meanwhile becomes the `error`, unless there is one, and stops the workers.
  void wait_for(const Mailbox& mailbox, std::exception_ptr& error) noexcept {
    const auto is_done = [&] { return mailbox.is(Mailbox::State::Empty); };
    if (spin_briefly(is_done)) return;
    for (auto polled = Clock::now(); !spin_briefly(is_done);) {
      if (error || Clock::now() - polled < kPollTime) continue;
      polled = Clock::now();
      try {
        check_for_stop();
      } catch (...) {
        error = std::current_exception();
        is_stopped_ = true;
      }
    }
  }

  /// Starts threads until there are `wanted` or the system refuses, and returns how many to use.
  int hire(int wanted) {
    while (workers_ < wanted && start_worker([this, own = workers_ + 1] { serve(own); })) {
      ++workers_;
    }
    return std::min(workers_, wanted);
  }

  [[noreturn]] void serve(size_t own) {
    stop_kernels_on(is_stopped_);
    while (true) {
      mailboxes_[own].await_offer();
      if (const int64_t delay = worker_delay().load(std::memory_order_relaxed); delay > 0) {
        std::this_thread::sleep_for(std::chrono::microseconds(delay));
      }
      // It also stands in for the workers after it that have not begun.
      for (size_t i = own; i < mailboxes_.size() && mailboxes_[i].claim(); ++i) mailboxes_[i].run();
    }
  }

  std::atomic<bool> is_taken_ = false;
  int workers_ = 0;
  /// Set when the caller has an error, which makes the workers' shares useless.
  alignas(128) std::atomic<bool> is_stopped_ = false;
  /// By thread. The first, the caller's, is not used.
  std::vector<Mailbox> mailboxes_ = std::vector<Mailbox>(thread_count());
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

int parts_for(double nanoseconds, int workers) {
  // Handing over a part takes well under a microsecond, but its data must move between caches too.
  constexpr double kLeastPerPart = 4'000;
  const double parts = nanoseconds / kLeastPerPart;
  if (parts < 2) return 1;
  return parts < workers ? static_cast<int>(parts) : workers;
}

KeepWorkersAwake::KeepWorkersAwake() { running_calls.fetch_add(1, std::memory_order_relaxed); }
KeepWorkersAwake::~KeepWorkersAwake() { running_calls.fetch_sub(1, std::memory_order_relaxed); }

void set_worker_delay(std::chrono::microseconds delay) { worker_delay() = delay.count(); }

int thread_count() {
  static const int count =
      choose_thread_count(std::getenv("PLAIT_NUM_THREADS"), affinity_count(), cgroup_cpu_quota());
  return count;
}

}  // namespace plait
