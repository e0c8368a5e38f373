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
  return {now.traces, now.compiles, now.live_bytes, now.peak_bytes};
}

void reset_peak() {
  // Otherwise the next call would show the last one's temporaries in place of its own.
  Workspace::release();
  counters().peak_bytes = counters().live_bytes.load();
}

std::string_view version() { return PLAIT_VERSION; }

}  // namespace plait
