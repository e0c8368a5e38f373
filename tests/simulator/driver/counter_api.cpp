// The extension that reads the counters.

#include "driver/driver.h"
#include "driver/extensions.h"

using namespace simulator;

int64_t plaitSimulatorCount(const char* name) {
  int64_t result = -1;
  guarded([&] {
    const std::unique_lock lock = lock_driver();
    const Driver* driver = existing_driver();
    const Counters counters = driver ? driver->counters : Counters();
    const std::pair<std::string_view, int64_t> counts[] = {
        {"launches", counters.launches},
        {"synchronizations", counters.synchronizations},
        {"bytes_to_device", counters.bytes_to_device},
        {"bytes_to_host", counters.bytes_to_host},
        {"bank_conflicts", driver ? driver->interpreter.bank_conflicts() : 0},
        {"shared_accesses", driver ? driver->interpreter.shared_accesses() : 0},
        {"global_bytes", driver ? driver->interpreter.global_bytes() : 0},
        {"library_products", counters.library_products},
        {"graphs", counters.graphs},
        {"graph_launches", counters.graph_launches},
        {"launches_in_graphs", counters.launches_in_graphs},
        {"graph_updates", counters.graph_updates},
        {"allocations", counters.allocations},
        {"live_bytes", counters.live_bytes},
        {"modules", counters.modules},
        {"overlapped_uploads", counters.overlapped_uploads},
    };
    for (const auto& [key, count] : counts) {
      if (key == name) result = count;
    }
  });
  return result;
}
