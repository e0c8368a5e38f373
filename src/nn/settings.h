// Checks of the numbers that layers and optimizers are made with. A NaN fails each of them.
#pragma once

#include <cmath>

#include "core/fail.h"

namespace plait::nn {

inline void check_not_negative(std::string_view op, std::string_view name, double value) {
  if (!std::isfinite(value) || value < 0) {
    fail("{}: {} must be finite and 0 or more, not {}.", op, name, value);
  }
}

inline void check_fraction(std::string_view op, std::string_view name, double value) {
  if (std::isnan(value) || value < 0 || value > 1) {
    fail("{}: {} {} is not in [0, 1].", op, name, value);
  }
}

}  // namespace plait::nn
