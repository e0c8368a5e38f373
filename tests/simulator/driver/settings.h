// The machine that is simulated, as the environment describes it.
#pragma once

#include <cstddef>
#include <string_view>

namespace simulator {

struct Card {
  std::string_view key;
  std::string_view name;
  int capability;  // 86 for 8.6.
  int multiprocessors;
  int threads_per_multiprocessor;
  size_t shared_bytes_per_block;  // With the opt-in.
  size_t shared_bytes_per_multiprocessor;
  size_t l2_bytes;
  size_t memory_bytes;
};

inline constexpr size_t kDefaultSharedBytes = 48 << 10;
inline constexpr size_t kMaxParameterBytes = 4096;
inline constexpr unsigned kMaxGridSize[] = {0x7fffffff, 65535, 65535};
inline constexpr unsigned kMaxBlockSize[] = {1024, 1024, 64};

struct Settings {
  // Throws an Error if a variable makes no sense.
  static Settings from_environment();

  Card card;
  int devices;
  size_t memory_bytes;
};

// It needs no cuInit.
int driver_version();

}  // namespace simulator
