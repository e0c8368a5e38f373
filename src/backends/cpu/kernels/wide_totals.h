// Keeps the digits of float32 totals that are added to many times.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace plait::cpu {

/// Doubles that take over what some float totals hold, before those grow large beside their terms.
class WideTotals {
 public:
  /// The most additions that a float total should take between two calls of `take_from`.
  static constexpr int64_t kRun = 128;

  static constexpr int64_t bytes_for(int64_t count) { return count * int64_t{sizeof(double)}; }

  WideTotals(std::byte* memory, int64_t count)
      : totals_(reinterpret_cast<double*>(memory)), count_(count) {}

  void clear() const { std::fill_n(totals_, count_, 0.0); }

  /// Leaves zeros in `floats`.
  void take_from(std::byte* floats) const {
    auto* narrow = reinterpret_cast<float*>(floats);
    for (int64_t i = 0; i < count_; ++i) {
      totals_[i] += narrow[i];
      narrow[i] = 0;
    }
  }

  void add_to(std::byte* floats) const {
    auto* narrow = reinterpret_cast<float*>(floats);
    for (int64_t i = 0; i < count_; ++i) narrow[i] = static_cast<float>(totals_[i] + narrow[i]);
  }

 private:
  double* totals_;
  int64_t count_;
};

}  // namespace plait::cpu
