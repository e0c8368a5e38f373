#include "core/counters.h"

#include "core/allocator.h"
#include "core/variable_state.h"
#include "plait/system.h"

namespace plait {

Counters& counters() {
  static Counters instance;
  return instance;
}

Stats stats() {
  const Counters& now = counters();
  const MemoryCounters& host = memory_of(Device::Cpu);
  return {now.traces, now.compiles, host.live_bytes, host.peak_bytes};
}

void reset_device_peak(Device device) {
  // Otherwise the next call would show the last one's temporaries in place of its own.
  if (device == Device::Cpu) {
    Workspace::release();
    DerivedState::release_all();
  }
  memory_of(device).peak_bytes = memory_of(device).live_bytes.load();
}

void reset_peak() {
  for (int i = 0; i < kMaxDevices; ++i) reset_device_peak(static_cast<Device>(i));
}

std::string_view version() { return PLAIT_VERSION; }

}  // namespace plait
