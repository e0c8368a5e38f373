// Dot and Spread. Each pixel of the result is a sum of pixels times taps, which is taken in
// registers. Which pixels and taps those are is worked out for each axis apart.
#include <algorithm>

#include "backends/cpu/kernels/product_blocks.h"
#include "backends/cpu/kernels/windows.h"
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
  Depthwise(Slide kind, const Sliding& sliding, int workers, Epilogue epilogue, BlockChain chain)
      : loops_(active_loops().window<T>()),
        epilogue_(epilogue),
        chain_(std::move(chain)),
        pixels_(sliding.image[sliding.image.size() - 2]),
        before_(sliding.before.back()),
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
    if (std::is_same_v<T, float> && kind == Slide::Dot && sliding.window.dilations.back() == 1) {
      tap_line_loop_ = active_loops().tap_line_loop(taps.back(), sliding.window.strides.back());
    }
    constexpr double kNanosecondsPerTerm = 0.03;
    const int64_t positions = batch_ * product(sliding.positions);
    const double terms = static_cast<double>(positions) *
                         static_cast<double>(product(taps) * round_up(channels_, 8));
    parts_ = parts_for(terms * kNanosecondsPerTerm, workers);
    // The channels that a worker has from the product before this are in its cache.
    channel_step_ = panel_width(DType::Float32) / 2;
    by_channels_ = tap_line_loop_ != nullptr && channels_ >= parts_ * channel_step_ &&
                   shares_columns(positions, channels_);
  }

  void operator()(Operands operands, std::byte* /*scratch*/) const {
    const ProductArgs<T> whole = whole_product<T>(operands, epilogue_, {}, channels_);
    const int64_t lines = batch_ * lines_per_image();
    run_parts(parts_, [&](int part) {
      const Range own = by_channels_ ? Range{0, lines} : share(lines, part, parts_);
      const Range channels =
          by_channels_ ? share(channels_, part, parts_, channel_step_) : Range{0, channels_};
      for (int64_t line = own.begin; line < own.end; ++line) {
        const Range rows{line * std::ssize(inner_.runs), (line + 1) * std::ssize(inner_.runs)};
        run_line(whole, line, rows, channels);
        chain_.run(operands + epilogue_.formula_position(), rows, channels);
      }
    });
  }

 private:
  int64_t lines_per_image() const { return std::ssize(line_starts_) - 1; }

  void run_line(const ProductArgs<T>& whole, int64_t line, Range rows, Range channels) const {
    const T* image = whole.a + line / lines_per_image() * image_size_;
    const size_t* starts = &line_starts_[line % lines_per_image()];
    const auto outer = std::span(outer_).subspan(starts[0], starts[1] - starts[0]);
    if constexpr (std::is_same_v<T, float>) {
      if (tap_line_loop_ != nullptr) {
        return tap_line_loop_({image, whole.b, outer, channels_, channels, pixels_, before_, rows},
                              whole);
      }
    }
    loops_.sum_products({image, whole.b, channels_, outer, inner_.runs, inner_.step},
                        whole.c + rows.begin * channels_);
    if (epilogue_ != Epilogue{}) loops_.finish(whole, rows);
  }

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

  const WindowLoops<T>& loops_;
  TapLineLoop tap_line_loop_ = nullptr;
  Epilogue epilogue_;
  BlockChain chain_;
  /// Along the last axis.
  int64_t pixels_;
  int64_t before_;
  int64_t batch_;
  int64_t channels_;
  int64_t image_size_ = 0;
  AxisTerms inner_;
  /// The terms along the other axes, line after line of one image.
  std::vector<TermPlace> outer_ = {{0, 0}};
  std::vector<size_t> line_starts_ = {0, 1};
  int parts_ = 1;
  bool by_channels_ = false;
  int64_t channel_step_ = 0;
};

}  // namespace

Kernel prepare_depthwise(Slide kind, DType dtype, const Sliding& sliding, int workers,
                         Epilogue epilogue, const BlockChain& chain) {
  if (dtype == DType::Float32) return {Depthwise<float>(kind, sliding, workers, epilogue, chain)};
  return {Depthwise<double>(kind, sliding, workers, epilogue, chain)};
}

}  // namespace plait::cpu
