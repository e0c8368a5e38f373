// Dot and Spread. Each pixel of the result is a sum of pixels times taps, which is taken in
// registers. Which pixels and taps those are is worked out for each axis apart.
#include <algorithm>

#include "backends/cpu/kernels/windows.h"
#include "backends/cpu/simd/loops.h"
#include "core/thread_pool.h"

namespace plait::cpu {
namespace {

/// For each of the result's pixels along one axis, its terms.
struct AxisTerms {
  std::vector<TermRun> runs;
  /// From one term of a run to the next.
  TermPlace step{};
};

/// `unit` is the distance between neighbours along the axis, in the input and in the filter.
AxisTerms terms_along(int axis, Slide kind, const Sliding& sliding, TermPlace unit) {
  const int64_t stride = sliding.window.strides[axis];
  const int64_t dilation = sliding.window.dilations[axis];
  const int64_t pixels = sliding.image[axis + 1];
  const int64_t positions = sliding.positions[axis];
  AxisTerms terms{std::vector<TermRun>(kind == Slide::Dot ? positions : pixels)};
  for (int64_t tap = 0; tap < sliding.window.sizes[axis]; ++tap) {
    for (int64_t position = 0; position < positions; ++position) {
      const int64_t pixel = position * stride + tap * dilation - sliding.before[axis];
      if (pixel < 0 || pixel >= pixels) continue;
      TermRun& run = terms.runs[kind == Slide::Dot ? position : pixel];
      const TermPlace place{(kind == Slide::Dot ? pixel : position) * unit.pixel, tap * unit.tap};
      if (run.count == 0) run.first = place;
      if (run.count == 1) terms.step = {place.pixel - run.first.pixel, place.tap - run.first.tap};
      ++run.count;
    }
  }
  return terms;
}

template <class T>
class Depthwise {
 public:
  Depthwise(Slide kind, const Sliding& sliding, int workers)
      : loop_(active_loops().window<T>().sum_products),
        batch_(sliding.image[0]),
        channels_(sliding.image.back()) {
    const Ints& taps = sliding.window.sizes;
    const Ints pixels(sliding.image.begin() + 1, sliding.image.end() - 1);
    const Ints& given = kind == Slide::Dot ? pixels : sliding.positions;
    TermPlace unit{channels_, channels_};
    for (int axis = taps.size() - 1; axis >= 0; --axis) {
      AxisTerms terms = terms_along(axis, kind, sliding, unit);
      if (axis == taps.size() - 1) {
        inner_ = std::move(terms);
      } else {
        add_outer_axis(terms);
      }
      unit = {unit.pixel * given[axis], unit.tap * taps[axis]};
    }
    image_size_ = unit.pixel;
    constexpr double kNanosecondsPerTerm = 0.05;
    const double terms = static_cast<double>(batch_ * product(sliding.positions)) *
                         static_cast<double>(product(taps) * round_up(channels_, 8));
    parts_ = parts_for(terms * kNanosecondsPerTerm, workers);
  }

  void operator()(Operands operands, std::byte* /*scratch*/) const {
    const auto* const* typed = reinterpret_cast<T* const*>(operands);
    const int64_t lines = std::ssize(line_starts_) - 1;
    run_parts(parts_, [&](int part) {
      const Range own = share(batch_ * lines, part, parts_);
      for (int64_t line = own.begin; line < own.end; ++line) {
        const size_t first = line_starts_[line % lines];
        loop_({typed[0] + line / lines * image_size_, typed[1], channels_,
               std::span(outer_).subspan(first, line_starts_[line % lines + 1] - first),
               inner_.runs, inner_.step},
              reinterpret_cast<T*>(operands[2]) + line * std::ssize(inner_.runs) * channels_);
      }
    });
  }

 private:
  /// Puts an axis before those that `outer_` covers.
  void add_outer_axis(const AxisTerms& axis) {
    std::vector<TermPlace> places;
    std::vector<size_t> starts = {0};
    for (const auto& [first, count] : axis.runs) {
      for (size_t line = 0; line + 1 < line_starts_.size(); ++line) {
        for (int64_t i = 0; i < count; ++i) {
          for (size_t k = line_starts_[line]; k < line_starts_[line + 1]; ++k) {
            places.push_back({first.pixel + i * axis.step.pixel + outer_[k].pixel,
                              first.tap + i * axis.step.tap + outer_[k].tap});
          }
        }
        starts.push_back(places.size());
      }
    }
    outer_ = std::move(places);
    line_starts_ = std::move(starts);
  }

  decltype(WindowLoops<T>::sum_products) loop_;
  int64_t batch_;
  int64_t channels_;
  int64_t image_size_ = 0;
  AxisTerms inner_;
  /// The terms along the other axes, line after line of one image.
  std::vector<TermPlace> outer_ = {{0, 0}};
  std::vector<size_t> line_starts_ = {0, 1};
  int parts_ = 1;
};

}  // namespace

Kernel prepare_depthwise(Slide kind, DType dtype, const Sliding& sliding, int workers) {
  if (dtype == DType::Float32) return {Depthwise<float>(kind, sliding, workers)};
  return {Depthwise<double>(kind, sliding, workers)};
}

}  // namespace plait::cpu
