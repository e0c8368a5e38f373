// Asks for memory that is needed soon, a few lines at a time. A core stalls if it asks for more at
// once than it can keep in flight.
#pragma once

#include <algorithm>
#include <array>

#include "core/allocator.h"
#include "core/arithmetic.h"

namespace plait::cpu {

class Fetcher {
 public:
  /// Adds `runs` of `bytes` each, `stride` bytes apart. There is room for two such regions.
  void add(const void* first, int64_t runs, int64_t bytes, int64_t stride) {
    if (runs <= 0 || bytes <= 0) return;
    const int64_t lines = divide_up(bytes, kAlignment);
    regions_[count_++] = {static_cast<const char*>(first), runs, lines, stride};
    lines_ += runs * lines;
  }

  /// Shares all of it among this many calls of `fetch`, or as much as they can take.
  void spread_over(int64_t calls) {
    constexpr int64_t kMostInFlight = 64;
    each_ = std::min(divide_up(lines_, std::max<int64_t>(calls, 1)), kMostInFlight);
  }

  [[gnu::always_inline]] void fetch() {
    for (int64_t left = each_; left > 0 && count_ > 0;) {
      Region& region = regions_[count_ - 1];
      const int64_t end = std::min(region.lines, line_ + left);
      for (int64_t i = line_; i < end; ++i) __builtin_prefetch(region.run + i * kAlignment, 0, 2);
      left -= end - line_;
      line_ = end < region.lines ? end : 0;
      if (line_ > 0) return;
      if (--region.runs == 0) {
        --count_;
      } else {
        region.run += region.stride;
      }
    }
  }

 private:
  struct Region {
    const char* run;
    int64_t runs;
    int64_t lines;
    int64_t stride;
  };

  std::array<Region, 2> regions_{};
  int count_ = 0;
  int64_t line_ = 0;
  int64_t lines_ = 0;
  int64_t each_ = 0;
};

}  // namespace plait::cpu
