// Timing calls, and saying how sure the figures are.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

namespace plait::profile {

/// A median, and a 95% confidence interval for it.
struct Estimate {
  double median = 0;
  double low = 0;
  double high = 0;

  double relative_width() const { return median > 0 ? (high - low) / median : 0; }
};

/// `samples` are in the order they were taken. A machine's speed drifts, so that neighbours are
/// alike, and the interval is that of the medians of consecutive blocks.
Estimate estimate_median(std::span<const double> samples);

/// The least sample that `share` of them do not exceed.
double quantile(std::vector<double> samples, double share);

struct TimingOptions {
  /// For all the calls together. It yields to the fewest repeats that give an interval.
  double most_seconds = 5;
  /// Chosen from the calls' speed and steadiness, unless given.
  std::optional<int64_t> warmup;
  std::optional<int64_t> repeats;
};

struct Timings {
  int64_t warmup = 0;
  /// Of each call.
  std::vector<double> seconds;
  /// The median of each round. All that were timed together have as many.
  std::vector<double> rounds;
  /// Traces made during the timed calls.
  int64_t traces = 0;
};

/// Times each in short turns, so that a drift in the machine's speed affects all alike.
std::vector<Timings> time_interleaved(std::span<const std::function<void()>> calls,
                                      const TimingOptions& options);

/// Float32 operations a second that all the workers reach on fused multiply-adds alone. Measured on
/// the first call.
double peak_flops();

}  // namespace plait::profile
