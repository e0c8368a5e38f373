#include "data/pipeline/ahead.h"

#include <pthread.h>

#include <condition_variable>
#include <deque>
#include <mutex>

#include "core/host.h"
#include "core/worker_thread.h"
#include "trace/trace.h"

namespace plait::data {
namespace {

using Lock = std::unique_lock<std::mutex>;
using namespace std::chrono_literals;

struct Cancelled {};

/// Set on workers alone.
thread_local const std::atomic<bool>* cancelled = nullptr;
std::atomic<bool> is_hosted = false;

/// Workers pass it to do anything but wait.
struct Gate {
  std::mutex mutex;
  std::condition_variable changed;
  int pauses = 0;
  int inside = 0;
};

/// Never destroyed, since workers may outlive main. Each process has its own.
Gate& gate() {
  static Gate* instance = [] {
    pthread_atfork([] { is_hosted ? void() : pause_workers(); },
                   [] { is_hosted ? void() : resume_workers(); }, [] { instance = new Gate; });
    return new Gate;
  }();
  return *instance;
}

class Inside {
 public:
  Inside() {
    Lock lock(gate_.mutex);
    gate_.changed.wait(lock, [&] { return gate_.pauses == 0; });
    ++gate_.inside;
  }
  ~Inside() {
    const Lock lock(gate_.mutex);
    if (--gate_.inside == 0) gate_.changed.notify_all();
  }
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;

 private:
  Gate& gate_ = gate();
};

/// Consecutive elements that one thread makes, and what follows them.
struct Run {
  std::vector<Element> elements;
  std::exception_ptr error;
  bool is_last = false;
  bool is_done = false;
};

struct Plan {
  int threads = 1;
  size_t most_runs = 1;
  /// Whether a run may have several elements.
  bool has_long_runs = true;
};

/// All that may run a host's code when it is destroyed, so that never happens under the lock.
struct Work {
  CursorPtr input;
  Transform transform;
  Plan plan;
  std::deque<std::unique_ptr<Run>> runs;
  uint64_t round = 0;
  int64_t index = 0;
  size_t run_length = 1;
  bool has_input = false;
};

/// What a reader and its workers share.
struct Queue {
  const Gate* process = &gate();
  std::mutex mutex;
  std::condition_variable has_room, has_progressed;
  std::unique_ptr<Work> work;
  /// How many threads are making a run, and whether one of them is at the input.
  int busy = 0;
  bool is_reading = false;
  std::atomic<bool> is_closed = false;

  bool can_begin() const {
    return !is_closed && work->has_input && !is_reading && work->runs.size() < work->plan.most_runs;
  }

  void make_run(Lock& lock) {
    Work& job = *work;
    Run& run = *job.runs.emplace_back(std::make_unique<Run>());
    const size_t length = job.run_length;
    const int64_t first = job.index;
    is_reading = true;
    ++busy;
    lock.unlock();
    const auto began = std::chrono::steady_clock::now();
    read(*job.input, run, length);
    lock.lock();
    is_reading = false;
    job.index += std::ssize(run.elements);
    if (run.is_last) job.has_input = false;
    if (job.transform) {
      has_room.notify_one();
      has_progressed.notify_all();
      lock.unlock();
      transform(job, run, first);
      lock.lock();
    }
    // A hand-over takes microseconds, so quick elements travel together.
    constexpr auto kRunTime = 200us;
    constexpr size_t kLongest = 256;
    const auto took = std::chrono::steady_clock::now() - began;
    if (job.plan.has_long_runs && took < kRunTime) job.run_length = std::min(2 * length, kLongest);
    if (took > 4 * kRunTime) job.run_length = std::max<size_t>(length / 2, 1);
    run.is_done = true;
    --busy;
    has_progressed.notify_all();
  }

  static void read(Cursor& input, Run& run, size_t length) {
    try {
      for (Element element; run.elements.size() < length && !run.is_last;) {
        run.is_last = !input.next(element);
        if (!run.is_last) run.elements.push_back(std::move(element));
      }
    } catch (const Cancelled&) {
      run.error = std::current_exception();
    } catch (const std::exception&) {
      run.error = std::current_exception();
    }
    if (run.error) run.is_last = true;
  }

  static void transform(const Work& job, Run& run, int64_t first) {
    int64_t done = 0;
    try {
      for (; done < std::ssize(run.elements); ++done) {
        job.transform(run.elements[done], job.round, first + done);
      }
    } catch (const std::exception&) {
      run.error = std::current_exception();
      run.elements.resize(done);
    }
  }

  void serve() {
    cancelled = &is_closed;
    while (wait_for_room()) {
      const Inside inside;
      std::unique_ptr<Work> abandoned;
      Lock lock(mutex);
      try {
        if (can_begin()) make_run(lock);
      } catch (const std::bad_alloc&) {
        // The run was not begun, so the reader makes it, and hears of it if memory is still short.
        return;
      }
      if (is_closed && busy == 0 && is_hosted) abandoned = std::move(work);
    }
  }

  bool wait_for_room() {
    Lock lock(mutex);
    has_room.wait(lock, [&] { return is_closed || can_begin(); });
    return !is_closed;
  }

  void wait_for_progress(Lock& lock) {
    if (has_progressed.wait_for(lock, 50ms) == std::cv_status::no_timeout) return;
    lock.unlock();
    checkpoint();
    lock.lock();
  }
};

class Ahead final : public Cursor {
 public:
  Ahead(CursorPtr input, Transform transform, Plan plan) {
    queue_->work = std::make_unique<Work>(Work{std::move(input), std::move(transform), plan});
  }

  ~Ahead() override {
    if (!adopt()) return;
    std::unique_ptr<Work> work;
    Lock lock(queue_->mutex);
    queue_->is_closed = true;
    queue_->has_room.notify_all();
    if (!is_hosted) queue_->has_progressed.wait(lock, [&] { return queue_->busy == 0; });
    if (queue_->busy == 0) work = std::move(queue_->work);
  }

  void start(uint64_t round) override {
    std::deque<std::unique_ptr<Run>> unread;
    Lock lock = enter();
    Work& job = *queue_->work;
    job.has_input = false;
    while (queue_->busy > 0) queue_->wait_for_progress(lock);
    unread.swap(job.runs);
    job.round = round;
    job.index = 0;
    lock.unlock();
    job.input->start(round);
    run_ = nullptr;
    has_begun_ = false;
  }

  bool skip() override {
    if (has_begun_) return Cursor::skip();
    Lock lock = enter();
    Work& job = *queue_->work;
    ++job.index;
    lock.unlock();
    return job.input->skip();
  }

  void anticipate() override {
    const Lock lock = enter();
    begin(*queue_->work);
    queue_->has_room.notify_one();
  }

  bool next(Element& element) override {
    while (!run_ || taken_ == run_->elements.size()) {
      if (run_ && run_->error) std::rethrow_exception(run_->error);
      if (run_ && run_->is_last) return false;
      run_ = take_run();
      taken_ = 0;
    }
    element = std::move(run_->elements[taken_++]);
    return true;
  }

 private:
  /// In a forked child the workers are gone, and may have left the lock taken. Tells whether the
  /// work could be moved to a new queue.
  bool adopt() {
    if (queue_->process == &gate()) return true;
    if (queue_->busy > 0) return false;
    auto work = std::move(queue_->work);
    queue_ = std::make_shared<Queue>();
    queue_->work = std::move(work);
    threads_ = 0;
    return true;
  }

  Lock enter() {
    if (!adopt()) {
      fail("the process forked while this iterator was waiting for an element. Make a new one.");
    }
    return Lock(queue_->mutex);
  }

  std::unique_ptr<Run> take_run() {
    Lock lock = enter();
    Work& job = *queue_->work;
    begin(job);
    while (job.runs.empty() || !job.runs.front()->is_done) {
      if (queue_->can_begin() && (job.runs.empty() || job.transform)) {
        queue_->make_run(lock);
      } else {
        queue_->wait_for_progress(lock);
      }
    }
    std::unique_ptr<Run> run = std::move(job.runs.front());
    job.runs.pop_front();
    // Waking a worker for every run would cost the reader a system call each time.
    if (job.runs.size() <= job.plan.most_runs / 2) queue_->has_room.notify_one();
    return run;
  }

  /// Nothing is read before the first element is asked for.
  void begin(Work& job) {
    if (!std::exchange(has_begun_, true)) job.has_input = true;
    hire(job.plan.threads);
  }

  void hire(int wanted) {
    const auto set_up = [] { context(); };
    while (threads_ < wanted && start_worker([queue = queue_] { queue->serve(); }, set_up)) {
      ++threads_;
    }
    // The reader does the work of those that the system refuses.
    threads_ = std::max(threads_, wanted);
  }

  std::shared_ptr<Queue> queue_ = std::make_shared<Queue>();
  int threads_ = 0;
  bool has_begun_ = false;
  std::unique_ptr<Run> run_;
  size_t taken_ = 0;
};

}  // namespace

CursorPtr prefetched(CursorPtr input, int64_t buffer_size) {
  const Plan plan = buffer_size == kAutotune ? Plan{1, 4, true}
                                             : Plan{1, static_cast<size_t>(buffer_size), false};
  return std::make_unique<Ahead>(std::move(input), nullptr, plan);
}

CursorPtr in_parallel(CursorPtr input, Transform transform, int calls) {
  // The reader is one of the callers.
  const Plan plan{calls - 1, 2 * static_cast<size_t>(calls)};
  return std::make_unique<Ahead>(std::move(input), std::move(transform), plan);
}

void checkpoint() {
  if (cancelled == nullptr) {
    poll_interrupt();
  } else if (*cancelled) {
    throw Cancelled();
  }
}

void let_host_pause_workers() {
  is_hosted = true;
  gate();
}

void pause_workers() {
  Gate& own = gate();
  Lock lock(own.mutex);
  ++own.pauses;
  // A worker that forks, as a generator may, would be waiting for itself.
  if (cancelled == nullptr) own.changed.wait_for(lock, 1s, [&] { return own.inside == 0; });
}

void resume_workers() {
  Gate& own = gate();
  const Lock lock(own.mutex);
  if (--own.pauses == 0) own.changed.notify_all();
}

}  // namespace plait::data
