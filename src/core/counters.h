// The counters behind plait::stats().
#pragma once

#include <atomic>
#include <cstdint>

namespace plait {

struct Counters {
  std::atomic<int64_t> traces = 0;
  std::atomic<int64_t> compiles = 0;
  std::atomic<int64_t> variables = 0;
  std::atomic<int64_t> live_bytes = 0;
  std::atomic<int64_t> peak_bytes = 0;
};

Counters& counters();

}  // namespace plait
