#include "core/interrupt.h"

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
    throw KernelStopped();
  }
}

}  // namespace plait
