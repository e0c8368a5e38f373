// Process-wide counters and facts about the machine.
#pragma once

#include <cstdint>
#include <string_view>

namespace plait {

struct Stats {
  int64_t traces = 0;
  int64_t compiles = 0;
  /// Bytes of tensor data, arenas and scratch space now allocated on the host. Borrowed arrays do
  /// not count, and `device_stats` has a GPU's.
  int64_t live_bytes = 0;
  /// The most that `live_bytes` has been since `reset_peak`.
  int64_t peak_bytes = 0;
};

Stats stats();
/// On every device.
void reset_peak();

/// `PLAIT_NUM_THREADS` if set, else the lesser of the affinity mask's count and the cgroup quota.
int thread_count();

/// The instruction set that the kernels use, such as "AVX-512".
std::string_view simd_target();

std::string_view version();

}  // namespace plait
