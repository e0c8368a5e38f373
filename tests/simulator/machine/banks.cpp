#include "machine/banks.h"

#include <algorithm>

namespace simulator {
namespace {

constexpr uint32_t kBanks = 32;
constexpr int kBankBytes = 4;

// The hardware serves 128 bytes at a time: a whole warp of words, or a quarter of a warp of float4.
// Lanes that name the same word share it, and different words of one bank take a pass each.
int count_conflicts(const Lanes<uint32_t>& offsets, LaneMask lanes, int size) {
  const int lanes_per_phase = kWarpSize * kBankBytes / std::max(size, kBankBytes);
  int conflicts = 0;
  for (int first = 0; first < kWarpSize; first += lanes_per_phase) {
    std::array<uint32_t, kWarpSize> words;
    std::array<int, kBanks> passes{};
    auto end = words.begin();
    int most = 1;
    for (int lane = first; lane < first + lanes_per_phase; ++lane) {
      const uint32_t word = offsets[lane] / kBankBytes;
      if ((lanes & kLaneBit[lane]) == 0 || std::find(words.begin(), end, word) != end) continue;
      *end++ = word;
      most = std::max(most, ++passes[word % kBanks]);
    }
    conflicts += most - 1;
  }
  return conflicts;
}

}  // namespace

int BankModel::conflicts(const Access& access, LaneMask lanes) {
  if (std::has_single_bit(lanes)) return 0;
  const uint32_t origin = access.addresses[first_lane(lanes)] / kBankBytes * kBankBytes;
  Lanes<uint32_t> offsets;
  uint32_t sum = lanes + access.size;
#pragma GCC unroll 1
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const uint32_t offset = static_cast<uint32_t>(access.addresses[lane]) - origin;
    offsets[lane] = (lanes & kLaneBit[lane]) != 0 ? offset : 0;
    sum += offsets[lane];
  }
  Pattern& pattern = cache_[(sum * 0x9e3779b1U >> 26) % cache_.size()];  // Fibonacci hashing.
  if (pattern.lanes != lanes || pattern.size != access.size || pattern.offsets != offsets) {
    pattern = {offsets, lanes, access.size, count_conflicts(offsets, lanes, access.size)};
  }
  return pattern.conflicts;
}

}  // namespace simulator
