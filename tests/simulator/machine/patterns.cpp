#include "machine/patterns.h"

#include <algorithm>

namespace simulator {
namespace {

constexpr uint32_t kBanks = 32;
constexpr int kBankBytes = 4;

// The hardware serves 128 bytes at a time: a whole warp of words, or a quarter of a warp of float4.
// Lanes that name the same word share it, and different words of one bank take a pass each.
int count_conflicts(const Lanes<int32_t>& offsets, LaneMask lanes, int size) {
  const int lanes_per_phase = kWarpSize * kBankBytes / std::max(size, kBankBytes);
  int conflicts = 0;
  for (int first = 0; first < kWarpSize; first += lanes_per_phase) {
    std::array<uint32_t, kWarpSize> words;
    std::array<int, kBanks> passes{};
    auto end = words.begin();
    int most = 1;
    for (int lane = first; lane < first + lanes_per_phase; ++lane) {
      const uint32_t word = static_cast<uint32_t>(offsets[lane]) / kBankBytes;
      if ((lanes & kLaneBit[lane]) == 0 || std::find(words.begin(), end, word) != end) continue;
      *end++ = word;
      most = std::max(most, ++passes[word % kBanks]);
    }
    conflicts += most - 1;
  }
  return conflicts;
}

}  // namespace

Pattern PatternCache::analyse(const Lanes<int32_t>& offsets, LaneMask lanes, int size) {
  const auto [lowest, highest] = std::minmax_element(offsets.begin(), offsets.end());
  const bool is_aligned = std::all_of(offsets.begin(), offsets.end(),
                                      [&](int32_t offset) { return (offset & (size - 1)) == 0; });
  return {offsets,
          lanes,
          size,
          *lowest,
          int64_t{*highest} + size,
          is_aligned,
          count_conflicts(offsets, lanes, size)};
}

}  // namespace simulator
