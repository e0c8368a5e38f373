// A line is the window's positions along its last axis. For each line and tap, one vector loop
// pairs those positions with the pixels that the tap covers there.
#include "backends/cpu/kernels/windows.h"

#include <algorithm>
#include <limits>

#include "backends/cpu/simd/loops.h"
#include "core/allocator.h"
#include "core/arithmetic.h"
#include "core/thread_pool.h"

namespace plait::cpu {
namespace {

/// Adjacent taps along the last axis, and the positions at which all of them are in the image.
struct TapRun {
  int64_t tap;
  int64_t taps;
  Range positions;
  /// Of the first tap, at the first of those positions.
  int64_t pixel;
};

/// The geometry of one image, in pixels.
class Lines {
 public:
  /// If `joins`, taps that cover adjacent pixels share a run where they can.
  Lines(const Sliding& sliding, bool joins) {
    const auto& [sizes, strides, dilations] = sliding.window;
    const int last = sizes.size() - 1;
    for (int axis = 0; axis < last; ++axis) add_outer_axis(sliding, axis);
    const int64_t width = sliding.image[last + 1];
    for (int64_t& row : rows_) row *= width;
    length = sliding.positions[last];
    stride = strides[last];
    inner_taps_ = sizes[last];
    taps = outer_taps_ * inner_taps_;
    pixels = product(Ints(sliding.image.begin() + 1, sliding.image.end() - 1));

    const auto offset = [&](int64_t tap) {
      return tap * sliding.window.dilations[last] - sliding.before[last];
    };
    const auto inside = [&](int64_t tap) {
      const auto reach = [&](int64_t pixel) {
        return std::min(divide_up(std::max<int64_t>(pixel - offset(tap), 0), stride), length);
      };
      return Range{reach(0), reach(width)};
    };
    const auto add = [&](int64_t tap, int64_t count, Range at) {
      if (at.size() > 0) runs_.push_back({tap, count, at, at.begin * stride + offset(tap)});
    };
    const Range all{inside(0).begin, inside(inner_taps_ - 1).end};
    const bool joined = joins && dilations[last] == 1 && all.size() > 0;
    if (joined) add(0, inner_taps_, all);
    for (int64_t tap = 0; tap < inner_taps_; ++tap) {
      add(tap, 1, {inside(tap).begin, joined ? all.begin : inside(tap).end});
      if (joined) add(tap, 1, {all.end, inside(tap).end});
    }
    is_padded = all.size() < length ||
                std::any_of(rows_.begin(), rows_.end(), [](int64_t row) { return row < 0; }) ||
                width == 0;
  }

  /// Calls `visit(run)`, in the order of the taps, with its tap and pixel counted over all axes.
  template <class Visit>
  void for_each_run(int64_t line, const Visit& visit) const {
    for (int64_t outer = 0; outer < outer_taps_; ++outer) {
      const int64_t row = rows_[line * outer_taps_ + outer];
      if (row < 0) continue;
      for (const TapRun& run : runs_) {
        visit(TapRun{outer * inner_taps_ + run.tap, run.taps, run.positions, row + run.pixel});
      }
    }
  }

  int64_t count = 1;
  int64_t length = 0;
  int64_t stride = 0;
  int64_t taps = 0;
  int64_t pixels = 0;
  bool is_padded = false;

 private:
  void add_outer_axis(const Sliding& sliding, int axis) {
    const auto& [sizes, strides, dilations] = sliding.window;
    const int64_t size = sliding.image[axis + 1];
    std::vector<int64_t> rows;
    for (int64_t line = 0; line < count; ++line) {
      for (int64_t position = 0; position < sliding.positions[axis]; ++position) {
        for (int64_t outer = 0; outer < outer_taps_; ++outer) {
          const int64_t row = rows_[line * outer_taps_ + outer];
          for (int64_t tap = 0; tap < sizes[axis]; ++tap) {
            const int64_t at =
                position * strides[axis] + tap * dilations[axis] - sliding.before[axis];
            rows.push_back(row < 0 || at < 0 || at >= size ? -1 : row * size + at);
          }
        }
      }
    }
    rows_ = std::move(rows);
    count *= sliding.positions[axis];
    outer_taps_ *= sizes[axis];
  }

  int64_t outer_taps_ = 1;
  int64_t inner_taps_ = 1;
  /// By line, then by tap of the other axes: where that row of the image starts, or -1.
  std::vector<int64_t> rows_ = {0};
  std::vector<TapRun> runs_;
};

template <class T>
class Slider {
 public:
  Slider(Slide kind, const Sliding& sliding, int workers)
      : kind_(kind),
        loops_(active_loops().window<T>()),
        lines_(sliding, kind == Slide::Unfold || kind == Slide::Fold),
        batch_(sliding.image[0]),
        channels_(sliding.image.back()) {
    constexpr double kNanosecondsPerElement = 0.08;
    const double elements = static_cast<double>(batch_ * lines_.count * lines_.length) *
                            static_cast<double>(lines_.taps * round_up(channels_, 4));
    parts_ = parts_for(elements * kNanosecondsPerElement, workers);
    if (writes_image()) parts_ = static_cast<int>(std::clamp<int64_t>(batch_, 1, parts_));
  }

  int64_t scratch_bytes() const { return kind_ == Slide::Route ? parts_ * line_bytes() : 0; }

  void operator()(Operands operands, std::byte* scratch) const {
    const auto* const* typed = reinterpret_cast<T* const*>(operands);
    run_parts(parts_, [&](int part) {
      // Parts share out whatever their results cannot meet along.
      Range lines{0, batch_ * lines_.count};
      Range channels{0, channels_};
      T* out = reinterpret_cast<T*>(operands[arity()]);
      if (kind_ == Slide::Filter) {
        channels = share(channels_, part, parts_, kAlignment / int64_t{sizeof(T)});
        for (int64_t tap = 0; tap < lines_.taps; ++tap) {
          std::fill_n(out + tap * channels_ + channels.begin, channels.size(), 0);
        }
      } else if (writes_image()) {
        const Range images = share(batch_, part, parts_);
        const int64_t size = lines_.pixels * channels_;
        std::fill_n(out + images.begin * size, images.size() * size, 0);
        lines = {images.begin * lines_.count, images.end * lines_.count};
      } else {
        lines = share(lines.size(), part, parts_);
      }
      T* own =
          kind_ == Slide::Route ? reinterpret_cast<T*>(scratch + part * line_bytes()) : nullptr;
      for (int64_t line = lines.begin; line < lines.end; ++line) {
        run_line(typed, out, line, 0, channels, own);
      }
    });
  }

  /// As a `LineFolder`.
  void operator()(const std::byte* patches, Range lines, std::byte* images) const {
    const std::array<const T*, 3> in = {reinterpret_cast<const T*>(patches)};
    for (int64_t line = lines.begin; line < lines.end; ++line) {
      run_line(in.data(), reinterpret_cast<T*>(images), line, lines.begin, {0, channels_}, nullptr);
    }
  }

 private:
  bool writes_image() const { return kind_ == Slide::Fold || kind_ == Slide::Route; }
  int arity() const { return kind_ == Slide::Route ? 3 : kind_ == Slide::Filter ? 2 : 1; }
  int64_t line_bytes() const {
    return round_up(lines_.length * channels_ * int64_t{sizeof(T)}, kAlignment);
  }

  /// The values or patches start with those of `first_line`.
  void run_line(const T* const* in, T* out, int64_t line, int64_t first_line, Range channels,
                T* unrouted) const {
    const bool has_patches = kind_ == Slide::Unfold || kind_ == Slide::Fold;
    const int64_t step = channels_ * (has_patches ? lines_.taps : 1);
    const int64_t size = lines_.length * step;
    const int64_t image = line / lines_.count * lines_.pixels * channels_;
    const int64_t start = (line - first_line) * size;
    if (kind_ == Slide::Max) std::fill_n(out + start, size, -std::numeric_limits<T>::infinity());
    if (kind_ == Slide::Unfold && lines_.is_padded) std::fill_n(out + start, size, 0);
    if (kind_ == Slide::Route) std::copy_n(in[2] + start, size, unrouted);

    lines_.for_each_run(line % lines_.count, [&](const TapRun& run) {
      const int64_t pixel = image + run.pixel * channels_ + channels.begin;
      const int64_t tap = run.tap * channels_ + channels.begin;
      const int64_t in_line = run.positions.begin * step + (has_patches ? tap : channels.begin);
      const int64_t value = start + in_line;
      const int64_t skip = lines_.stride * channels_;
      const Area area{run.positions.size(), run.taps * channels.size()};
      switch (kind_) {
        case Slide::Unfold: return loops_.copy(area, {out + value, step}, {in[0] + pixel, skip});
        case Slide::Fold: return loops_.add(area, {out + pixel, skip}, {in[0] + value, step});
        case Slide::Max: return loops_.maximum(area, {out + value, step}, {in[0] + pixel, skip});
        case Slide::Route:
          return loops_.route(area, {out + pixel, skip}, in[0] + pixel, {unrouted + in_line, step},
                              in[1] + value);
        default:
          return loops_.add_products(area, out + tap, {in[0] + pixel, skip}, {in[1] + value, step});
      }
    });
  }

  Slide kind_;
  const WindowLoops<T>& loops_;
  Lines lines_;
  int64_t batch_;
  int64_t channels_;
  int parts_ = 1;
};

template <class T>
Kernel prepare_slider(Slide kind, const Sliding& sliding, int workers) {
  Slider<T> slider(kind, sliding, workers);
  const int64_t scratch_bytes = slider.scratch_bytes();
  return {std::move(slider), scratch_bytes};
}

}  // namespace

Kernel prepare_slide(Slide kind, DType dtype, const Sliding& sliding, int workers) {
  if (kind == Slide::Dot || kind == Slide::Spread) {
    return prepare_depthwise(kind, dtype, sliding, workers);
  }
  return dtype == DType::Float32 ? prepare_slider<float>(kind, sliding, workers)
                                 : prepare_slider<double>(kind, sliding, workers);
}

LineFolder prepare_line_folder(DType dtype, const Sliding& sliding) {
  if (dtype == DType::Float32) return Slider<float>(Slide::Fold, sliding, 1);
  return Slider<double>(Slide::Fold, sliding, 1);
}

}  // namespace plait::cpu
