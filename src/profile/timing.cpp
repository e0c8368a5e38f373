#include "profile/timing.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/kernels/kernels.h"
#include "core/arithmetic.h"
#include "core/counters.h"
#include "core/fail.h"
#include "core/host.h"
#include "core/thread_pool.h"
#include "plait/device.h"
#include "plait/system.h"
#include "runtime/record/recorder.h"

namespace plait::profile {
namespace {

using runtime::now;
using Call = std::function<void()>;

/// The fewest samples whose range holds their median 95% of the time.
constexpr int64_t kFewestRounds = 6;
constexpr double kWarmupSeconds = 0.05;
constexpr double kTurnSeconds = 0.005;
/// For each call. Shorter runs miss the slower drifts.
constexpr double kLeastSeconds = 0.25;
constexpr double kWidthWanted = 0.04;
/// They take memory, which shows in the process's peak.
constexpr size_t kMostSamples = 200'000;

/// The greatest k such that the k-th least and the k-th greatest of n samples hold their median
/// between them 95% of the time; 1 if none does.
int64_t rank_of_bound(int64_t n) {
  double term = std::pow(0.5, n);
  double tail = term;
  int64_t k = 1;
  for (; k < n; ++k) {
    term *= static_cast<double>(n - k + 1) / static_cast<double>(k);
    tail += term;
    if (tail > 0.025) break;
  }
  return k;
}

/// Runs `call` until it is warm, and gives how many calls fill a turn.
int64_t warm_up(const Call& call, const TimingOptions& options, Timings& timings) {
  synchronize();
  const double start = now();
  const double length = std::min(kWarmupSeconds, options.most_seconds / 10);
  for (; options.warmup ? timings.warmup < *options.warmup : now() - start < length;
       ++timings.warmup) {
    call();
    synchronize();
    poll_interrupt();
  }
  if (options.repeats || timings.warmup == 0) return 1;
  const double each = (now() - start) / static_cast<double>(timings.warmup);
  return static_cast<int64_t>(std::min(kTurnSeconds, options.most_seconds / 100) / each) + 1;
}

void take_turn(const Call& call, int64_t count, Timings& timings) {
  const int64_t traces = counters().traces;
  for (int64_t i = 0; i < count; ++i) {
    const double start = now();
    call();
    synchronize();
    const double end = now();
    timings.seconds.push_back(end - start);
  }
  timings.traces += counters().traces - traces;
  timings.rounds.push_back(quantile({timings.seconds.end() - count, timings.seconds.end()}, 0.5));
  poll_interrupt();
}

bool is_enough(const std::vector<Timings>& all, const TimingOptions& options, double seconds) {
  const int64_t rounds = std::ssize(all[0].rounds);
  if (options.repeats) return rounds >= *options.repeats;
  if (rounds < kFewestRounds) return false;
  const auto is_full = [](const Timings& each) { return each.seconds.size() >= kMostSamples; };
  const auto is_steady = [](const Timings& each) {
    return estimate_median(each.rounds).relative_width() <= kWidthWanted;
  };
  return seconds >= options.most_seconds || std::any_of(all.begin(), all.end(), is_full) ||
         (seconds >= kLeastSeconds * static_cast<double>(all.size()) &&
          std::all_of(all.begin(), all.end(), is_steady));
}

/// The FLOP/s of all workers together, in each of a few short windows. The workers never wait for
/// each other, so the time that they take to wake spoils only the first.
std::vector<double> rates_of_multiply_adds() {
  constexpr int kWindows = 25;
  constexpr double kWindowSeconds = 2e-3;
  // Some tens of microseconds, against which reading the clock costs nothing.
  constexpr int64_t kIterations = 10'000;
  std::vector rates(thread_count(), std::vector<double>(kWindows));
  const double start = now();
  run_parts(static_cast<int>(rates.size()), [&](int worker) {
    // Times are in windows. A run's work is shared among those that it overlaps.
    for (double from = (now() - start) / kWindowSeconds; from < kWindows;) {
      const auto flops = static_cast<double>(cpu::spin_multiply_adds(kIterations));
      const double to = (now() - start) / kWindowSeconds;
      for (auto window = static_cast<int>(from); window < to && window < kWindows; ++window) {
        const double overlap = std::min(to, window + 1.0) - std::max<double>(from, window);
        rates[worker][window] += flops * overlap / (to - from) / kWindowSeconds;
      }
      from = to;
    }
  });
  std::vector<double> totals(kWindows);
  for (const std::vector<double>& own : rates) {
    std::ranges::transform(totals, own, totals.begin(), std::plus());
  }
  return totals;
}

}  // namespace

double quantile(std::vector<double> samples, double share) {
  if (samples.empty()) fail("there is no quantile of no samples.");
  const auto rank = static_cast<int64_t>(std::ceil(share * static_cast<double>(samples.size())));
  const auto at = samples.begin() + std::clamp<int64_t>(rank - 1, 0, std::ssize(samples) - 1);
  std::nth_element(samples.begin(), at, samples.end());
  return *at;
}

Estimate estimate_median(std::span<const double> samples) {
  constexpr int64_t kMostBlocks = 15;
  const double median = quantile({samples.begin(), samples.end()}, 0.5);
  const int64_t blocks = std::min(std::ssize(samples), kMostBlocks);
  std::vector<double> medians;
  for (int64_t i = 0; i < blocks; ++i) {
    const Range block = share(std::ssize(samples), i, blocks);
    medians.push_back(quantile({samples.begin() + block.begin, samples.begin() + block.end}, 0.5));
  }
  std::sort(medians.begin(), medians.end());
  const int64_t rank = rank_of_bound(blocks);
  return {median, std::min(median, medians[rank - 1]), std::max(median, medians[blocks - rank])};
}

std::vector<Timings> time_interleaved(std::span<const Call> calls, const TimingOptions& options) {
  std::vector<Timings> all(calls.size());
  std::vector<int64_t> counts;
  for (size_t i = 0; i < calls.size(); ++i) counts.push_back(warm_up(calls[i], options, all[i]));
  const double start = now();
  for (size_t round = 0; !all.empty() && !is_enough(all, options, now() - start); ++round) {
    // Each leads in turn, so that none always finds the cache as the same other left it.
    for (size_t place = 0; place < calls.size(); ++place) {
      const size_t i = (round + place) % calls.size();
      take_turn(calls[i], counts[i], all[i]);
    }
  }
  return all;
}

double peak_flops() {
  static const double peak = [] {
    // A core's clock takes a while to settle, and other programs come and go. So it goes on until
    // the best windows agree.
    constexpr int kLeastRounds = 3;
    constexpr int kMostRounds = 20;
    constexpr size_t kAgreeing = 10;
    std::vector<double> rates;
    for (int round = 1; round <= kMostRounds; ++round) {
      const std::vector<double> more = rates_of_multiply_adds();
      rates.insert(rates.end(), more.begin(), more.end());
      std::ranges::sort(rates, std::greater());
      if (round >= kLeastRounds && rates[kAgreeing - 1] >= 0.99 * rates[0]) break;
    }
    return rates[kAgreeing / 2];
  }();
  return peak;
}

}  // namespace plait::profile
