// A 3 by 3 convolution by Winograd's F(4x4, 3x3). Some tiles at a time are transformed, each of
// their 36 points is one product over the channels, and the sums are transformed back.
#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <set>

#include "backends/cpu/kernels/convolve.h"
#include "backends/cpu/kernels/product_blocks.h"
#include "core/allocator.h"
#include "core/interrupt.h"
#include "core/thread_pool.h"

namespace plait::cpu {
namespace {

constexpr int64_t kTaps = 9;
constexpr int64_t kLineFloats = kAlignment / sizeof(float);

/// The factors of a line's three taps at each point. They hold the divisions of the interpolation.
std::array<std::array<double, 3>, kWinogradIn> filter_factors() {
  const std::array<double, kWinogradIn - 1> points = {0, kWinogradNear, -kWinogradNear,
                                                      kWinogradFar, -kWinogradFar};
  std::array<std::array<double, 3>, kWinogradIn> factors{};
  for (size_t i = 0; i < points.size(); ++i) {
    double divisor = 1;
    for (const double other : points) divisor *= other == points[i] ? 1 : points[i] - other;
    factors[i] = {1 / divisor, points[i] / divisor, points[i] * points[i] / divisor};
  }
  factors.back() = {0, 0, 1};
  return factors;
}

/// For one channel of one panel.
void transform_filter(Rows<const float> taps, int64_t columns, Rows<float> points) {
  static const auto factors = filter_factors();
  constexpr int64_t kWidestPanel = 64;
  double halfway[3][kWidestPanel];
  int64_t point = 0;
  for (const auto [top, middle, bottom] : factors) {
    for (int64_t j = 0; j < 3; ++j) {
      for (int64_t n = 0; n < columns; ++n) {
        halfway[j][n] = top * taps[j][n] + middle * taps[3 + j][n] + bottom * taps[6 + j][n];
      }
    }
    for (const auto [left, centre, right] : factors) {
      float* row = points[point++];
      for (int64_t n = 0; n < columns; ++n) {
        row[n] = static_cast<float>(left * halfway[0][n] + centre * halfway[1][n] +
                                    right * halfway[2][n]);
      }
      std::fill(row + columns, row + winograd_columns(columns), 0.0F);
    }
  }
}

/// A filter with few distinct weights was made by hand, to count or to select, and must stay exact.
bool is_learned(std::span<const float> weights) {
  constexpr size_t kLeastDistinct = 100;
  std::set<uint32_t> distinct;
  for (const float weight : weights) {
    distinct.insert(std::bit_cast<uint32_t>(weight));
    if (distinct.size() == kLeastDistinct) return true;
  }
  return false;
}

class WinogradConvolution {
 public:
  WinogradConvolution(const Sliding& sliding, int64_t n, Epilogue epilogue, int workers,
                      BlockChain chain)
      : loops_(active_loops()),
        sliding_(sliding),
        epilogue_(epilogue),
        chain_(std::move(chain)),
        channels_(sliding.image.back()),
        columns_(n),
        grid_{divide_up(sliding.positions[0], kWinogradOut),
              divide_up(sliding.positions[1], kWinogradOut)},
        tiles_(sliding.image[0] * grid_.rows * grid_.columns),
        zeros_(channels_) {
    const int parts =
        parts_for(kWinogradPoints * matmul_nanoseconds(tiles_, channels_, n), workers);
    // Those that share the columns each transform the same tiles, but read only their own weights.
    const int64_t panels = divide_up(n, width());
    if (tiles_ < parts * 2 * kMostTiles)
      column_parts_ = static_cast<int>(std::gcd<int64_t>(panels, parts));
    tile_parts_ = parts / column_parts_;
    const int64_t own = divide_up(tiles_, tile_parts_);
    chunk_ = std::max<int64_t>(
        round_up(divide_up(own, std::max<int64_t>(divide_up(own, kMostTiles), 1)), 2), 2);
  }

  int64_t scratch_bytes() const { return int64_t{tile_parts_} * column_parts_ * part_bytes(); }

  /// Tells whether the result can be trusted. If not, it may be unfinished.
  bool operator()(Operands operands, std::byte* scratch) const {
    const ProductArgs<float> whole = whole_product<float>(operands, epilogue_, {}, columns_);
    if (std::isnan(*transformed(whole))) return false;
    std::atomic<bool> is_sound = true;
    run_parts(tile_parts_ * column_parts_, [&](int part) {
      const Range columns = share(columns_, part % column_parts_, column_parts_, width());
      const Range own = share(tiles_, part / column_parts_, tile_parts_);
      auto* points = reinterpret_cast<float*>(scratch + part * part_bytes());
      StopCheck stop;
      for (int64_t first = own.begin; first < own.end && is_sound; first += chunk_) {
        const Range tiles{first, std::min(first + chunk_, own.end)};
        transform_tiles(whole.a, tiles, points);
        if (!multiply_points(whole, tiles, columns, points)) is_sound = false;
        run_chain(operands + epilogue_.formula_position(), tiles, columns);
        stop.after(tiles.size() * channels_ * columns.size());
      }
    });
    return is_sound;
  }

 private:
  /// Enough rows for each product to repay reading its weights, and few enough for the cache.
  static constexpr int64_t kMostTiles = 30;

  /// Where a tile's results are.
  struct Tile {
    int64_t image;
    int64_t line;
    int64_t position;
    /// Of the result, for its first pixel.
    int64_t row;
    Area area;
  };

  int64_t width() const { return loops_.product32.panel_width; }
  // From one point to the next. A spare line keeps the points out of each other's cache sets.
  int64_t padded_channels() const { return round_up(channels_, kLineFloats); }
  int64_t input_stride() const { return chunk_ * padded_channels() + kLineFloats; }
  int64_t sum_stride() const { return chunk_ * width() + kLineFloats; }
  int64_t part_bytes() const {
    return round_up(kWinogradPoints * (input_stride() + sum_stride()) * int64_t{sizeof(float)},
                    kAlignment);
  }

  const float* transformed(const ProductArgs<float>& whole) const {
    return whole.b + kTaps * channels_ * winograd_columns(columns_);
  }

  Tile tile_at(int64_t index) const {
    const int64_t lines = sliding_.positions[0];
    const int64_t positions = sliding_.positions[1];
    const int64_t image = index / grid_.columns / grid_.rows;
    const int64_t line = index / grid_.columns % grid_.rows * kWinogradOut;
    const int64_t position = index % grid_.columns * kWinogradOut;
    return {image,
            line,
            position,
            (image * lines + line) * positions + position,
            {std::min<int64_t>(lines - line, kWinogradOut),
             std::min<int64_t>(positions - position, kWinogradOut)}};
  }

  void transform_tiles(const float* images, Range tiles, float* points) const {
    const int64_t height = sliding_.image[1];
    const int64_t length = sliding_.image[2];
    for (int64_t index = tiles.begin; index < tiles.end; ++index, points += padded_channels()) {
      const Tile tile = tile_at(index);
      const float* pixels[kWinogradIn][kWinogradIn];
      for (int64_t i = 0; i < kWinogradIn; ++i) {
        for (int64_t j = 0; j < kWinogradIn; ++j) {
          const int64_t y = tile.line + i - sliding_.before[0];
          const int64_t x = tile.position + j - sliding_.before[1];
          const bool is_inside = y >= 0 && y < height && x >= 0 && x < length;
          pixels[i][j] = is_inside ? images + ((tile.image * height + y) * length + x) * channels_
                                   : zeros_.data();
        }
      }
      loops_.winograd.transform_input(&pixels[0][0], channels_, {points, input_stride()});
    }
  }

  bool multiply_points(const ProductArgs<float>& whole, Range tiles, Range columns,
                       float* points) const {
    float* sums = points + kWinogradPoints * input_stride();
    const float* filter = transformed(whole) + kWinogradPoints * channels_ * columns.begin;
    bool is_sound = true;
    for (int64_t column = columns.begin; column < columns.end; column += width()) {
      const Range panel{column, std::min(column + width(), columns.end)};
      const int64_t padded = winograd_columns(panel.size());
      ProductArgs<float> args{tiles.size(), padded, channels_, points, padded_channels(), 1, filter,
                              padded,       0,      sums,      width()};
      for (int point = 0; point < kWinogradPoints; ++point) {
        args.next_panel = filter += channels_ * padded;
        loops_.product32.multiply(args);
        args.a += input_stride();
        args.b = filter;
        args.c += sum_stride();
      }
      for (int64_t i = 0; i < tiles.size(); ++i) {
        const Tile tile = tile_at(tiles.begin + i);
        is_sound &=
            loops_.winograd.transform_output({sums + i * width(), sum_stride()}, whole, panel,
                                             tile.row, sliding_.positions[1], tile.area);
      }
    }
    return is_sound;
  }

  void run_chain(Operands operands, Range tiles, Range columns) const {
    for (int64_t index = tiles.begin; index < tiles.end;) {
      const int64_t end = std::min(round_up(index + 1, grid_.columns), tiles.end);
      const Tile first = tile_at(index);
      const Tile last = tile_at(end - 1);
      for (int64_t line = 0; line < first.area.rows; ++line) {
        const int64_t skipped = line * sliding_.positions[1];
        chain_.run(operands, {first.row + skipped, last.row + last.area.columns + skipped},
                   columns);
      }
      index = end;
    }
  }

  const SimdLoops& loops_;
  Sliding sliding_;
  Epilogue epilogue_;
  BlockChain chain_;
  int64_t channels_;
  int64_t columns_;
  /// Of one image's tiles.
  Area grid_;
  int64_t tiles_;
  /// A pixel of padding.
  std::vector<float> zeros_;
  int tile_parts_ = 1;
  int column_parts_ = 1;
  int64_t chunk_ = 0;
};

}  // namespace

int64_t winograd_columns(int64_t n) { return round_up(n, active_loops().product32.lanes); }

Kernel prepare_winograd_pack(const Layout& filter, int workers) {
  const int64_t channels = filter.sizes[0] / kTaps;
  const int64_t n = filter.sizes[1];
  const int parts = parts_for(4 * static_cast<double>(filter.count()), workers);
  const Kernel copy = prepare_copy(filter, Layout::contiguous(filter.dtype, filter.sizes), workers);
  return {[=, width = panel_width(filter.dtype)](Operands operands, std::byte* scratch) {
    copy.run(operands, scratch);
    auto* plain = reinterpret_cast<float*>(operands[1]);
    float* transformed = plain + kTaps * channels * winograd_columns(n);
    if (!is_learned({plain, static_cast<size_t>(filter.count())})) {
      *transformed = std::numeric_limits<float>::quiet_NaN();
      return;
    }
    run_parts(parts, [&](int part) {
      const Range own = share(divide_up(n, width) * channels, part, parts);
      for (int64_t i = own.begin; i < own.end; ++i) {
        const int64_t column = i / channels * width;
        const int64_t channel = i % channels;
        const int64_t columns = std::min(n - column, width);
        const int64_t padded = winograd_columns(columns);
        transform_filter({plain + channel * n + column, channels * n}, columns,
                         {transformed + kWinogradPoints * channels * column + channel * padded,
                          channels * padded});
      }
    });
  }};
}

Kernel prepare_winograd_convolve(const Layout& image, const Sliding& sliding, int64_t n,
                                 Epilogue epilogue, int workers, const BlockChain& chain) {
  Kernel direct = prepare_convolve(image, sliding, n, false, epilogue, workers, chain);
  // So few tiles would mostly wait for the larger filter.
  constexpr int64_t kLeastPositions = 48;
  if (image.sizes[0] * product(sliding.positions) < kLeastPositions) return direct;
  const WinogradConvolution winograd(sliding, n, epilogue, workers, chain);
  // The transforms spread an infinity or a NaN over its tile, and rounding errors into its zeros.
  return {[=](Operands operands, std::byte* scratch) {
            if (!winograd(operands, scratch)) direct.run(operands, scratch);
          },
          std::max(winograd.scratch_bytes(), direct.scratch_bytes)};
}

}  // namespace plait::cpu
