// The counters behind plait::stats().
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "plait/device.h"

namespace plait {

struct MemoryCounters {
  std::atomic<int64_t> live_bytes = 0;
  std::atomic<int64_t> peak_bytes = 0;
};

struct Counters {
  std::atomic<int64_t> traces = 0;
  std::atomic<int64_t> compiles = 0;
  std::atomic<int64_t> variables = 0;
  /// By device.
  std::array<MemoryCounters, kMaxDevices> memory;
};

Counters& counters();

inline MemoryCounters& memory_of(Device device) {
  return counters().memory[static_cast<int>(device)];
}

}  // namespace plait
