#include "core/counters.h"

#include "core/allocator.h"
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

void reset_peak() {
  // Otherwise the next call would show the last one's temporaries in place of its own.
  Workspace::release();
  for (MemoryCounters& memory : counters().memory) memory.peak_bytes = memory.live_bytes.load();
}

std::string_view version() { return PLAIT_VERSION; }

}  // namespace plait
