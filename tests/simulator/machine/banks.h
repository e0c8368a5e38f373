// Counts the bank conflicts of accesses to shared memory.
#pragma once

#include "machine/access.h"

namespace simulator {

class BankModel {
 public:
  // How many more passes over the 32 banks the access needs than it would with no conflict.
  int conflicts(const Access& access, LaneMask lanes);

 private:
  // Moving every address by whole words changes no conflict, and a kernel repeats a few patterns of
  // addresses, so their counts are cached.
  struct Pattern {
    Lanes<uint32_t> offsets;
    LaneMask lanes;
    int size;
    int conflicts;
  };

  std::array<Pattern, 64> cache_{};
};

}  // namespace simulator
