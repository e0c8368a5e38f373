// Winograd's transforms of one tile, a vector of channels at a time. Each goes down the columns and
// then along the lines.
#include <utility>

#include "backends/cpu/simd/loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/winograd.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

using Floats = Vector<float>;

constexpr float kNear = kWinogradNear;
constexpr float kFar = kWinogradFar;

HWY_INLINE Floats times_plus(float factor, Floats x, Floats addend) {
  return hn::MulAdd(hn::Set(Tag<float>(), factor), x, addend);
}

/// The coefficients for a point are those of the polynomial whose roots are the other points.
HWY_INLINE void to_points(const Floats (&x)[kWinogradIn], Floats (&points)[kWinogradIn]) {
  constexpr float kSum = kNear * kNear + kFar * kFar;
  constexpr float kProduct = kNear * kNear * kFar * kFar;
  const Floats near_even = times_plus(-kFar * kFar, x[2], x[4]);
  const Floats near_odd = times_plus(-kFar * kFar, x[1], x[3]);
  const Floats far_even = times_plus(-kNear * kNear, x[2], x[4]);
  const Floats far_odd = times_plus(-kNear * kNear, x[1], x[3]);
  points[0] = times_plus(kProduct, x[0], times_plus(-kSum, x[2], x[4]));
  points[1] = times_plus(kNear, near_odd, near_even);
  points[2] = times_plus(-kNear, near_odd, near_even);
  points[3] = times_plus(kFar, far_odd, far_even);
  points[4] = times_plus(-kFar, far_odd, far_even);
  points[5] = times_plus(kProduct, x[1], times_plus(-kSum, x[3], x[5]));
}

/// Result i is the sum of each point's value times the point to the power i.
HWY_INLINE void from_points(const Floats (&points)[kWinogradIn], Floats (&y)[kWinogradOut]) {
  const Tag<float> d;
  const Floats near_even = hn::Add(points[1], points[2]);
  const Floats near_odd = hn::Sub(points[1], points[2]);
  const Floats far_even = hn::Add(points[3], points[4]);
  const Floats far_odd = hn::Sub(points[3], points[4]);
  y[0] = hn::Add(hn::Add(points[0], near_even), far_even);
  y[1] = times_plus(kNear, near_odd, hn::Mul(hn::Set(d, kFar), far_odd));
  y[2] = times_plus(kNear * kNear, near_even, hn::Mul(hn::Set(d, kFar * kFar), far_even));
  y[3] = times_plus(kNear * kNear * kNear, near_odd,
                    times_plus(kFar * kFar * kFar, far_odd, points[5]));
}

void transform_input(const float* const* pixels, int64_t channels, Rows<float> out) {
  for_each_vector<float>({0, channels}, [&](auto at) PLAIT_INLINE {
    Floats halfway[kWinogradIn][kWinogradIn];
    Floats points[kWinogradIn];
    PLAIT_UNROLL
    for (int j = 0; j < kWinogradIn; ++j) {
      Floats column[kWinogradIn];
      PLAIT_UNROLL
      for (int i = 0; i < kWinogradIn; ++i) column[i] = at.load(pixels[i * kWinogradIn + j]);
      to_points(column, points);
      PLAIT_UNROLL
      for (int i = 0; i < kWinogradIn; ++i) halfway[i][j] = points[i];
    }
    float* to = out.first + at.column;
    PLAIT_UNROLL
    for (const auto& line : halfway) {
      to_points(line, points);
      PLAIT_UNROLL
      for (const Floats& point : points)
        hn::Store(point, Tag<float>(), std::exchange(to, to + out.stride));
    }
  });
}

/// Whether some pixel in `area` is faint in all of these channels.
HWY_INLINE bool has_faint_pixel(const Floats (&y)[kWinogradOut][kWinogradOut], Area area) {
  constexpr float kFaint = 1.0F / 256;
  const Tag<float> d;
  Floats largest = hn::Zero(d);
  for (const auto& line : y) {
    for (const Floats& value : line) largest = hn::Max(largest, hn::Abs(value));
  }
  if (hn::AllTrue(d, hn::Eq(largest, hn::Zero(d)))) return false;
  const Floats limit = hn::Mul(largest, hn::Set(d, kFaint));
  bool found = false;
  PLAIT_UNROLL
  for (int i = 0; i < kWinogradOut; ++i) {
    PLAIT_UNROLL
    for (int j = 0; j < kWinogradOut; ++j) {
      if (hn::AllFalse(d, hn::Gt(hn::Abs(y[i][j]), limit)) && i < area.rows && j < area.columns) {
        found = true;
      }
    }
  }
  return found;
}

bool transform_output(Rows<const float> points, const ProductArgs<float>& shared_result,
                      Range columns, int64_t row, int64_t width, Area area) {
  const ProductArgs<float> result = shared_result;
  const Tag<float> d;
  // Zero times a sum is NaN unless that is finite.
  Floats check = hn::Zero(d);
  bool is_faint = false;
  for_each_vector<float>(columns, [&](auto at) PLAIT_INLINE {
    auto own = at;
    own.column -= columns.begin;
    Floats halfway[kWinogradOut][kWinogradIn];
    Floats y[kWinogradOut][kWinogradOut];
    PLAIT_UNROLL
    for (int j = 0; j < kWinogradIn; ++j) {
      Floats column[kWinogradIn];
      PLAIT_UNROLL
      for (int i = 0; i < kWinogradIn; ++i) column[i] = own.load(points[i * kWinogradIn + j]);
      from_points(column, y[0]);
      PLAIT_UNROLL
      for (int i = 0; i < kWinogradOut; ++i) halfway[i][j] = y[0][i];
    }
    PLAIT_UNROLL
    for (int i = 0; i < kWinogradOut; ++i) {
      from_points(halfway[i], y[i]);
      check = times_plus(0, hn::Add(hn::Add(y[i][0], y[i][1]), hn::Add(y[i][2], y[i][3])), check);
    }
    // A faint window is so in every channel, and the first few tell.
    if (at.column == 0) is_faint = has_faint_pixel(y, area);
    PLAIT_UNROLL
    for (int i = 0; i < kWinogradOut; ++i) {
      if (i < area.rows) finish_rows(result, y[i], row + i * width, area.columns, at);
    }
  });
  return !is_faint && hn::AllFalse(d, hn::IsNaN(check));
}

void fill(SimdLoops& table) { table.winograd = {transform_input, transform_output}; }

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {
HWY_EXPORT(fill);
void fill_winograd(SimdLoops& table) { HWY_DYNAMIC_DISPATCH(fill)(table); }
}  // namespace plait::cpu
#endif
