// Whether the stages of a Bands node gain from running in bands, and how high those are. Like a
// loop's schedule, it depends on sizes and on the machine alone.
#pragma once

#include <algorithm>
#include <span>

#include "core/arithmetic.h"
#include "plait/array.h"

namespace plait::cpu {

/// A stage at concrete sizes.
struct BandStage {
  int64_t input_lines = 0;
  int64_t lines = 0;
  int64_t before = 0;
  int64_t stride = 1;
  int64_t reach = 1;
  /// Of one image of its result.
  Layout layout;
  double nanoseconds_per_line = 0;
  int64_t weight_bytes = 0;
  bool is_winograd = false;

  int64_t line_bytes() const { return layout.bytes() / std::max<int64_t>(lines, 1); }
  int64_t pixels_per_line() const {
    return product(Ints(layout.sizes.begin() + 2, layout.sizes.end() - 1));
  }

  /// The lines of its input that it needs for `wanted`.
  Range needs(Range wanted) const {
    if (wanted.size() <= 0) return {};
    return {std::max<int64_t>(wanted.begin * stride - before, 0),
            std::min((wanted.end - 1) * stride - before + reach, input_lines)};
  }

  /// Whether every line of the result needs some of the input, and not padding alone.
  bool always_needs_input() const {
    return layout.count() > 0 && needs({0, 1}).size() > 0 && needs({lines - 1, lines}).size() > 0;
  }
};

/// How the stages are run: in bands of this many lines of the last, or if 0, each on all images.
struct BandPlan {
  int64_t lines = 0;
  int parts = 1;
};

BandPlan plan_bands(std::span<const BandStage> stages, int64_t images, int workers,
                    int64_t forced_lines);

}  // namespace plait::cpu
