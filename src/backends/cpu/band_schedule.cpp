#include "backends/cpu/band_schedule.h"

#include "core/machine.h"
#include "core/thread_pool.h"

namespace plait::cpu {
namespace {

/// Calls `visit(stage, lines)` with what each stage must give for `wanted` of the last.
template <class Visit>
void for_each_need(std::span<const BandStage> stages, Range wanted, const Visit& visit) {
  for (auto stage = stages.rbegin(); stage != stages.rend(); wanted = (stage++)->needs(wanted)) {
    visit(*stage, wanted);
  }
}

double nanoseconds_for(std::span<const BandStage> stages, Range wanted) {
  double total = 0;
  for_each_need(stages, wanted, [&](const BandStage& stage, Range lines) {
    total += stage.nanoseconds_per_line * static_cast<double>(lines.size());
  });
  return total;
}

int64_t band_bytes(std::span<const BandStage> stages, int64_t lines) {
  int64_t total = 0;
  for_each_need(stages, {0, lines}, [&](const BandStage& stage, Range own) {
    total += stage.line_bytes() * own.size();
  });
  return total;
}

int64_t choose_band_lines(std::span<const BandStage> stages, int64_t weight_bytes) {
  const BandStage& last = stages.back();
  int64_t lines = 1;
  while (lines < last.lines && band_bytes(stages, lines + 1) <= cache_bytes() / 3) ++lines;
  // Each band reads all the weights, which takes long if they are not in the cache.
  const bool has_winograd = std::ranges::any_of(stages, &BandStage::is_winograd);
  const int64_t pixels = (weight_bytes <= cache_bytes() / 3 ? 48 : 192) * (has_winograd ? 4 : 1);
  return std::max(lines, divide_up(pixels, last.pixels_per_line()));
}

}  // namespace

BandPlan plan_bands(std::span<const BandStage> stages, int64_t images, int workers,
                    int64_t forced_lines) {
  if (images == 0 || !std::ranges::all_of(stages, &BandStage::always_needs_input)) return {};
  if (forced_lines > 0) return {forced_lines, workers};
  const int64_t all = stages.back().lines;
  int64_t weight_bytes = 0;
  for (const BandStage& stage : stages) weight_bytes += stage.weight_bytes;
  // Each worker reads all the weights for each image, where whole stages share out their columns.
  if (weight_bytes > band_bytes(stages, all)) return {};
  const double whole = nanoseconds_for(stages, {0, all});
  const int parts = parts_for(whole * static_cast<double>(images), workers);
  const int64_t lines = choose_band_lines(stages, weight_bytes);
  if (parts == 1 && lines >= all * images) return {};
  constexpr double kMostWaste = 1.2;
  for (int part = 0; part < parts; ++part) {
    if (nanoseconds_for(stages, share(all, part, parts)) * parts > kMostWaste * whole) return {};
  }
  return {lines, parts};
}

}  // namespace plait::cpu
