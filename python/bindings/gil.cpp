#include "gil.h"

#include <unistd.h>

#include <atomic>
#include <exception>
#include <thread>

namespace plait::python {
namespace {

/// The one that shuts the interpreter down.
std::atomic<std::thread::id> closing_thread;

[[noreturn]] void sleep_until_exit() {
  while (true) pause();
}

/// Not inlined, because a function that may not throw need not run destructors before it aborts.
template <class Take>
[[gnu::noinline]] void take_gil(const Take& take) {
  struct UnlessTaken {
    bool is_taken = false;
    ~UnlessTaken() {
      if (!is_taken) sleep_until_exit();
    }
  } guard;
  sleep_if_abandoned();
  take();
  guard.is_taken = true;
}

void begin_shutdown() {
  closing_thread = std::this_thread::get_id();
  // The thread may be in another extension that drops the GIL, as optree does for plait's nests.
  static const std::terminate_handler earlier = std::set_terminate([] {
    sleep_if_abandoned();
    earlier();
  });
}

}  // namespace

void sleep_if_abandoned() {
  if (Py_IsInitialized() == 0 && std::this_thread::get_id() != closing_thread) sleep_until_exit();
}

WithGil::WithGil() {
  take_gil([this] { state_ = PyGILState_Ensure(); });
}

WithGil::~WithGil() {
  sleep_if_abandoned();
  PyGILState_Release(state_);
}

WithoutGil::~WithoutGil() {
  take_gil([this] { PyEval_RestoreThread(state_); });
}

void watch_for_shutdown() {
  closing_thread = std::this_thread::get_id();
  nanobind::module_::import_("atexit").attr("register")(nanobind::cpp_function(begin_shutdown));
  // The thread may also be ended inside Python code that C++ called. That is no C++ exception.
  nanobind::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    if (!thrown) sleep_until_exit();
    std::rethrow_exception(thrown);
  });
}

}  // namespace plait::python
