#include "runtime/back_to_back.h"

#include <utility>

#include "core/host.h"
#include "runtime/backend.h"

namespace plait::runtime {
namespace {

thread_local BackToBack* innermost_calls = nullptr;
thread_local int open_calls = 0;

}  // namespace

BackToBack::BackToBack(Device device)
    : depth(++open_calls), device_(device), outer_(std::exchange(innermost_calls, this)) {}

BackToBack::~BackToBack() {
  innermost_calls = outer_;
  --open_calls;
}

BackToBack* BackToBack::current() { return innermost_calls; }

void BackToBack::finish() { backend_of(device_).check(); }

void poll_between_calls() {
  struct Pause {
    BackToBack* paused = std::exchange(innermost_calls, nullptr);
    ~Pause() { innermost_calls = paused; }
  } const pause;
  poll_interrupt();
}

}  // namespace plait::runtime
