#include "core/worker_thread.h"

#include <pthread.h>
#include <sys/mman.h>

#include <csignal>
#include <exception>
#include <future>
#include <thread>

#include "core/allocator.h"

namespace plait {
namespace {

/// Signals belong to the program's own threads.
void block_signals() {
  sigset_t all;
  sigfillset(&all);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&all, fault);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
}

/// A loaded library's thread-local variables are allocated on first use, and the C library ends the
/// process if that fails. These are plait's, and those that C++ needs to throw.
void allocate_thread_locals() {
  Workspace::release();
  [[maybe_unused]] const volatile int in_flight = std::uncaught_exceptions();
}

}  // namespace

bool start_worker(std::function<void()> body, void (*set_up)()) noexcept {
  // Held while the stack is mapped, so that this much is left under a limit on memory.
  constexpr size_t kHeadroom = size_t{8} << 20;
  void* reserve = mmap(nullptr, kHeadroom, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (reserve == MAP_FAILED) return false;
  try {
    std::promise<void> ready;
    const std::future<void> is_ready = ready.get_future();
    std::thread([reserve, set_up, body = std::move(body), ready = std::move(ready)]() mutable {
      block_signals();
      munmap(reserve, kHeadroom);
      allocate_thread_locals();
      if (set_up != nullptr) set_up();
      ready.set_value();
      body();
    }).detach();
    is_ready.wait();
    return true;
  } catch (const std::exception&) {
    munmap(reserve, kHeadroom);
    return false;
  }
}

}  // namespace plait
