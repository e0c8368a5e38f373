#include "core/interrupt.h"

#include <stdexcept>

#include "core/host.h"

namespace plait {
namespace {

thread_local int uninterruptible_scopes = 0;
/// Set on workers alone.
thread_local const std::atomic<bool>* stop_flag = nullptr;

}  // namespace

Uninterruptible::Uninterruptible() { ++uninterruptible_scopes; }
Uninterruptible::~Uninterruptible() { --uninterruptible_scopes; }

void stop_kernels_on(const std::atomic<bool>& is_stopped) { stop_flag = &is_stopped; }

void check_for_stop() {
  if (stop_flag == nullptr) {
    if (uninterruptible_scopes == 0) poll_interrupt();
  } else if (stop_flag->load(std::memory_order_relaxed)) {
    // Nobody sees this: the caller has an error of its own, which comes first.
    throw std::runtime_error("the kernel was stopped.");
  }
}

}  // namespace plait
