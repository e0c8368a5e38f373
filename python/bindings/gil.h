// Takes and drops the GIL on threads that may outlive the interpreter.
//
// Once Python is shutting down, it ends any other thread that asks for the GIL, with pthread_exit.
// That unwinds the stack, which aborts the process at a destructor or a `catch (...)`, and frees
// Python's objects without the GIL. So such a thread sleeps here until the process ends.
#pragma once

#include <nanobind/nanobind.h>

namespace plait::python {

/// Never returns on a thread that a closing interpreter has abandoned.
void sleep_if_abandoned();

/// For a call into Python: declared last, it is the first thing that such an unwinding meets.
struct SleepIfAbandoned {
  SleepIfAbandoned() = default;
  ~SleepIfAbandoned() { sleep_if_abandoned(); }
  SleepIfAbandoned(const SleepIfAbandoned&) = delete;
  SleepIfAbandoned& operator=(const SleepIfAbandoned&) = delete;
};

class WithGil {
 public:
  WithGil();
  ~WithGil();
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;

 private:
  PyGILState_STATE state_;
};

class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  ~WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

 private:
  PyThreadState* state_;
};

/// Call it after all other translators of exceptions are registered, so that its own runs first.
void watch_for_shutdown();

}  // namespace plait::python
