// Turns a quantised matrix back into floats: a few rows of a panel at a time, or in registers.
#include <algorithm>

#include "backends/cpu/simd/loops.h"
#include "core/allocator.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/expand.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/pack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

/// The codes stream from memory, and the processor's own fetching stops at each page.
constexpr int64_t kFetchedWords = 32 * kAlignment / sizeof(uint32_t);

template <int bits, bool rounds>
void expand(const CodePanel& panel, float* out) {
  const Tag<float> d;
  const Tag<uint32_t> unsigned_words;
  constexpr int kRowsInWord = 32 / bits / kPanelVectors;
  static_assert(kCodeRowStep % kRowsInWord == 0);
  const auto mask = hn::Set(unsigned_words, (1U << bits) - 1);
  const uint32_t* words = panel.words;
  const int32_t* places = panel.places;
  const float* tables = panel.tables;
  for (int64_t left = panel.rows; left > 0; left -= kRowsInWord, words += kLanes<float>) {
    __builtin_prefetch(words + kFetchedWords);
    auto codes = hn::LoadU(unsigned_words, words);
    PLAIT_UNROLL
    for (int row = 0; row < kRowsInWord; ++row) {
      const float* zeros = tables + *places++;
      PLAIT_UNROLL
      for (int j = 0; j < kPanelVectors; ++j, zeros += kLanes<float>, out += kLanes<float>) {
        const auto code = hn::ConvertTo(d, hn::BitCast(Tag<int32_t>(), hn::And(codes, mask)));
        const auto weight =
            hn::Mul(hn::Sub(code, hn::LoadU(d, zeros)), hn::LoadU(d, zeros + kPanelWidth<float>));
        hn::StoreU(rounds ? round_to_bfloat16(weight) : weight, d, out);
        codes = hn::ShiftRight<bits>(codes);
      }
    }
  }
}

/// A code is converted where it lies in its word, and so is too large by a power of two. That, and
/// the scale, are put right once for each run of rows in one group.
template <int bits>
bool dot(const CodePanel& panel, const float* x, float* out) {
  const Tag<float> d;
  const Tag<uint32_t> unsigned_words;
  constexpr int kSlots = 32 / bits;
  constexpr int kRowsInWord = kSlots / kPanelVectors;
  // The last would be taken for a sign, so it is shifted down.
  const auto shift_of = [](int slot) { return slot + 1 < kSlots ? slot * bits : 0; };
  const uint32_t* words = panel.words;
  const int32_t* places = panel.places;
  const int64_t rows = panel.rows;
  std::fill_n(out, kPanelWidth<float>, 0.0F);
  for (int64_t row = 0; row < rows;) {
    const int32_t place = places[row];
    const float* table = panel.tables + place;
    Vector<float> zeros[kSlots];
    Vector<float> sums[kSlots];
    PLAIT_UNROLL
    for (int slot = 0; slot < kSlots; ++slot) {
      const auto factor = hn::Set(d, static_cast<float>(1 << shift_of(slot)));
      zeros[slot] = hn::Mul(hn::LoadU(d, table + slot % kPanelVectors * kLanes<float>), factor);
      sums[slot] = hn::Zero(d);
    }
    for (; row < rows && places[row] == place; row += kRowsInWord, words += kLanes<float>) {
      __builtin_prefetch(words + kFetchedWords);
      const auto codes = hn::LoadU(unsigned_words, words);
      PLAIT_UNROLL
      for (int slot = 0; slot < kSlots; ++slot) {
        const auto mask = hn::Set(unsigned_words, ((1U << bits) - 1) << shift_of(slot));
        const auto code =
            slot + 1 < kSlots ? hn::And(codes, mask) : hn::ShiftRight<32 - bits>(codes);
        const auto centred =
            hn::Sub(hn::ConvertTo(d, hn::BitCast(Tag<int32_t>(), code)), zeros[slot]);
        sums[slot] = hn::MulAdd(centred, hn::Set(d, x[row + slot / kPanelVectors]), sums[slot]);
      }
    }
    PLAIT_UNROLL
    for (int slot = 0; slot < kSlots; ++slot) {
      const int64_t column = slot % kPanelVectors * kLanes<float>;
      const auto sum = hn::Mul(sums[slot], hn::Set(d, 1 / static_cast<float>(1 << shift_of(slot))));
      const auto scale = hn::LoadU(d, table + kPanelWidth<float> + column);
      hn::StoreU(hn::MulAdd(sum, scale, hn::LoadU(d, out + column)), d, out + column);
    }
  }
  auto zero_or_nan = hn::Zero(d);
  for (int64_t column = 0; column < kPanelWidth<float>; column += kLanes<float>) {
    zero_or_nan = hn::MulAdd(hn::LoadU(d, out + column), hn::Zero(d), zero_or_nan);
  }
  return hn::AllFalse(d, hn::IsNaN(zero_or_nan));
}

CodeDotLoop code_dot_loop(int bits) { return bits == 4 ? dot<4> : dot<8>; }

ExpandLoop expand_loop(int bits, bool rounds) {
  if (bits == 4) return rounds ? expand<4, true> : expand<4, false>;
  return rounds ? expand<8, true> : expand<8, false>;
}

void fill(SimdLoops& table) {
  table.expand_loop = expand_loop;
  table.code_dot_loop = code_dot_loop;
}

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {
HWY_EXPORT(fill);
void fill_expand(SimdLoops& table) { HWY_DYNAMIC_DISPATCH(fill)(table); }
}  // namespace plait::cpu
#endif
