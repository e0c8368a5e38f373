// The owner of the strings that kernels make. A kernel's output holds only pointers to them.
#pragma once

#include <vector>

#include "plait/array.h"

namespace plait {

/// Whoever runs kernels opens one, and keeps it until their outputs are copied or dropped.
class KeptArrays {
 public:
  KeptArrays();
  ~KeptArrays();
  KeptArrays(const KeptArrays&) = delete;
  KeptArrays& operator=(const KeptArrays&) = delete;

  /// Adds `array` to the innermost one on this thread.
  static void keep(Array array);

  const std::vector<Array>& arrays() const { return arrays_; }

 private:
  KeptArrays* outer_;
  std::vector<Array> arrays_;
};

}  // namespace plait
