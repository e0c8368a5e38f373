// Finds the few largest floats of a line in two passes over it, with few branches to mispredict.
#include <algorithm>
#include <cmath>

#include "backends/cpu/simd/loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/largest.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

using Floats = Vector<float>;

constexpr int64_t kWidth = kLanes<float>;
constexpr int64_t kMostListed = 4 * kTopGroups;

/// How many of `values` come before each: the larger ones, and the equal ones that are earlier.
/// Both arrays must reach to the end of a vector.
void count_those_before(const float* values, int64_t count, float* before) {
  const Tag<float> d;
  for (int64_t i = 0; i < count; i += kWidth) {
    const Floats own = hn::Load(d, values + i);
    const Floats positions = hn::Iota(d, static_cast<float>(i));
    Floats total = hn::Zero(d);
    for (int64_t j = 0; j < count; ++j) {
      const Floats other = hn::Set(d, values[j]);
      const auto is_earlier = hn::Lt(hn::Set(d, static_cast<float>(j)), positions);
      const auto wins = hn::Or(hn::Gt(other, own), hn::And(hn::Eq(other, own), is_earlier));
      total = hn::Add(total, hn::IfThenElseZero(wins, hn::Set(d, 1)));
    }
    hn::Store(total, d, before + i);
  }
}

/// A value that `k` elements reach: of any groups of them, k have a maximum as large as the k-th
/// largest such maximum. NaN if the sum of the groups is.
float find_bar(const float* line, int64_t size, int64_t k) {
  const Tag<float> d;
  constexpr int64_t kVectors = kTopGroups / kWidth;
  HWY_ALIGN float maxima[kTopGroups];
  Floats best[kVectors];
  Floats sums[2] = {hn::Zero(d), hn::Zero(d)};
  for (Floats& group : best) group = hn::Set(d, -INFINITY);
  for (int64_t first = 0; first + kTopGroups <= size; first += kTopGroups) {
    PLAIT_UNROLL
    for (int64_t i = 0; i < kVectors; i += 2) {
      const Floats even = hn::LoadU(d, line + first + i * kWidth);
      const Floats odd = hn::LoadU(d, line + first + (i + 1) * kWidth);
      best[i] = hn::Max(best[i], even);
      best[i + 1] = hn::Max(best[i + 1], odd);
      sums[i / 2 % 2] = hn::Add(sums[i / 2 % 2], hn::Add(even, odd));
    }
  }
  // Targets differ on the maximum of a NaN, but every sum keeps it.
  if (std::isnan(hn::GetLane(hn::SumOfLanes(d, hn::Add(sums[0], sums[1]))))) return NAN;
  for (int64_t i = 0; i < kVectors; ++i) hn::Store(best[i], d, maxima + i * kWidth);
  Floats bar = hn::Set(d, -INFINITY);
  for (const Floats& own : best) {
    const auto one_if_reaching = [&](int64_t j) PLAIT_INLINE {
      return hn::IfThenElseZero(hn::Le(own, hn::Set(d, maxima[j])), hn::Set(d, 1));
    };
    Floats reaching = hn::Zero(d);
    for (int64_t j = 0; j < kTopGroups; j += 4) {
      const Floats pair = hn::Add(one_if_reaching(j), one_if_reaching(j + 1));
      const Floats other = hn::Add(one_if_reaching(j + 2), one_if_reaching(j + 3));
      reaching = hn::Add(reaching, hn::Add(pair, other));
    }
    const auto enough = hn::Le(hn::Set(d, static_cast<float>(k)), reaching);
    bar = hn::IfThenElse(enough, hn::Max(bar, own), bar);
  }
  return hn::GetLane(hn::MaxOfLanes(d, bar));
}

/// One bit for each of kTopGroups elements, set if it reaches `bar`.
HWY_INLINE uint64_t bits_of_reaching(const float* from, Floats bar) {
  const Tag<float> d;
  uint64_t bits = 0;
  PLAIT_UNROLL
  for (int64_t i = 0; i < kTopGroups; i += kWidth) {
    uint8_t bytes[8] = {};
    hn::StoreMaskBits(d, hn::Le(bar, hn::LoadU(d, from + i)), bytes);
    bits |= static_cast<uint64_t>(bytes[0] | bytes[1] << 8U) << i;
  }
  return bits;
}

bool pick_largest(const float* line, int64_t size, int64_t k, int64_t* out, const float* next) {
  const Tag<float> d;
  const float least = find_bar(line, size, k);
  if (std::isnan(least)) return false;
  const Floats bar = hn::Set(d, least);

  // Where the runs start that have a candidate.
  int64_t runs[kMostListed + 1];
  int64_t run_count = 0;
  int64_t first = 0;
  for (; first + kTopGroups <= size; first += kTopGroups) {
    Floats best = hn::LoadU(d, line + first);
    PLAIT_UNROLL
    for (int64_t i = kWidth; i < kTopGroups; i += kWidth) {
      best = hn::Max(best, hn::LoadU(d, line + first + i));
    }
    // The line is in cache by now, so there is time to fetch the next.
    for (int64_t i = 0; i < kTopGroups; i += 16) __builtin_prefetch(next + first + i, 0, 2);
    runs[run_count] = first;
    // 1 if any lane reaches the bar, by arithmetic, since a branch would be mispredicted.
    run_count += static_cast<int64_t>((hn::CountTrue(d, hn::Le(bar, best)) + kWidth - 1) / kWidth);
    if (run_count > kMostListed) return false;
  }

  HWY_ALIGN float values[kMostListed + 2 * kTopGroups + kWidth];
  int64_t positions[kMostListed + 2 * kTopGroups];
  int64_t count = 0;
  for (const int64_t run : std::span(runs, run_count)) {
    for (uint64_t bits = bits_of_reaching(line + run, bar); bits != 0; bits &= bits - 1) {
      positions[count++] = run + __builtin_ctzll(bits);
    }
    if (count > kMostListed) return false;
  }
  for (; first < size; ++first) {
    if (std::isnan(line[first])) return false;
    if (line[first] >= least) positions[count++] = first;
  }

  for (int64_t i = 0; i < count; ++i) values[i] = line[positions[i]];
  std::fill_n(values + count, kWidth, 0);
  HWY_ALIGN float before[std::size(values)];
  count_those_before(values, count, before);
  for (int64_t i = 0; i < count; ++i) {
    if (const auto place = static_cast<int64_t>(before[i]); place < k) out[place] = positions[i];
  }
  return true;
}

void fill(SimdLoops& table) { table.pick_largest = pick_largest; }

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {

HWY_EXPORT(fill);
void fill_largest(SimdLoops& table) { HWY_DYNAMIC_DISPATCH(fill)(table); }

}  // namespace plait::cpu
#endif
