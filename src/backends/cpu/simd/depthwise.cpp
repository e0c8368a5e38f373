// A depthwise convolution on a block of positions along a line. Each pixel is loaded once for all
// the taps that meet it, and the sums are taken in the same order as by `sum_products`.
#include <algorithm>

#include "backends/cpu/simd/loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

/// Enough sums to hide the latency. With seven taps and a pixel, they fill AVX2's registers.
constexpr int kPositions = 8;

/// Bit i of `present` tells whether the block's pixel i, which is at `first`, lies in the image.
template <int taps, int stride, bool is_inside, bool whole>
HWY_INLINE void sum_block(const TapLine& line, int64_t first, uint32_t present,
                          Lanes<float, whole> at, Vector<float> (&sums)[kPositions]) {
  const int64_t step = line.pixel_size;
  PLAIT_UNROLL
  for (Vector<float>& sum : sums) sum = hn::Zero(Tag<float>());
  for (const TermPlace outer : line.outer) {
    Vector<float> filter[taps];
    PLAIT_UNROLL
    for (int tap = 0; tap < taps; ++tap)
      filter[tap] = at.load(line.filter + outer.tap + tap * step);
    const float* next = line.image + outer.pixel + first * step + at.column;
    _Pragma("GCC unroll 32") for (int i = 0; i < (kPositions - 1) * stride + taps; ++i) {
      if (is_inside || (present >> i & 1U) != 0) {
        const Vector<float> pixel = Lanes<float, whole>{0, at.count}.load(next);
        PLAIT_UNROLL
        for (int position = 0; position < kPositions; ++position) {
          const int tap = i - position * stride;
          if (tap >= 0 && tap < taps)
            sums[position] = hn::MulAdd(pixel, filter[tap], sums[position]);
        }
      }
      next += step;
      // The compiler would otherwise keep an address for each pixel, on the stack.
      asm("" : "+r"(next));
    }
  }
}

template <int taps, int stride>
void sum_tap_line(const TapLine& shared_line, const ProductArgs<float>& shared_result) {
  // Copies, so that the compiler knows that the stores leave them alone.
  const TapLine line = shared_line;
  const ProductArgs<float> result = shared_result;
  static constexpr int64_t kReach = (kPositions - 1) * stride + taps;
  for (int64_t row = line.rows.begin; row < line.rows.end; row += kPositions) {
    const int64_t used = std::min<int64_t>(line.rows.end - row, kPositions);
    const int64_t first = (row - line.rows.begin) * stride - line.before;
    const auto below = [](int64_t end) { return (1U << std::clamp<int64_t>(end, 0, kReach)) - 1; };
    const uint32_t present =
        below(std::min(line.pixels - first, (used - 1) * stride + taps)) & ~below(-first);
    for_each_vector<float>(line.channels, [&](auto at) PLAIT_INLINE {
      Vector<float> sums[kPositions];
      if (present == below(kReach)) {
        sum_block<taps, stride, true>(line, first, present, at, sums);
      } else {
        sum_block<taps, stride, false>(line, first, present, at, sums);
      }
      finish_rows(result, sums, row, used, at);
    });
  }
}

template <int stride>
TapLineLoop loop_for_taps(int64_t taps) {
  switch (taps) {
    case 3: return sum_tap_line<3, stride>;
    case 5: return sum_tap_line<5, stride>;
    case 7: return sum_tap_line<7, stride>;
    default: return nullptr;
  }
}

TapLineLoop tap_line_loop(int64_t taps, int64_t stride) {
  return stride == 1 ? loop_for_taps<1>(taps) : stride == 2 ? loop_for_taps<2>(taps) : nullptr;
}

void fill(SimdLoops& table) { table.tap_line_loop = tap_line_loop; }

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {
HWY_EXPORT(fill);
void fill_depthwise(SimdLoops& table) { HWY_DYNAMIC_DISPATCH(fill)(table); }
}  // namespace plait::cpu
#endif
