#include "core/scalar_ops.h"

#include <numbers>

#include "core/fail.h"

namespace plait {

double inverse_erf(double y) {
  const double size = std::abs(y);
  if (!(size < 1)) return size == 1 ? y * INFINITY : NAN;
  // Winitzki's approximation is good to 2e-3, and each of Halley's steps cubes the error.
  constexpr double kShape = 0.147;
  const double log = std::log1p(-size) + std::log1p(size);
  const double middle = 2 / (std::numbers::pi * kShape) + log / 2;
  double x = size < 1e-3 ? size : std::sqrt(std::sqrt(middle * middle - log / kShape) - middle);
  for (int step = 0; step < 3; ++step) {
    const double error = size < 0.5 ? std::erf(x) - size : (1 - size) - std::erfc(x);
    x -= error / (2 * std::numbers::inv_sqrtpi * std::exp(-x * x) + x * error);
  }
  return std::copysign(x, y);
}

void refuse(Opcode opcode, int64_t a, int64_t b) {
  using enum Opcode;
  switch (opcode) {
    case Divisor: fail<ZeroDivisionError>("division by zero.");
    case ExactAdd: fail<OverflowError>("{} + {} exceeds 64 bits.", a, b);
    case ExactSubtract: fail<OverflowError>("{} - {} exceeds 64 bits.", a, b);
    case ExactMultiply: fail<OverflowError>("{} * {} exceeds 64 bits.", a, b);
    case AtMost:
      // No dtype ends at 0. That bound is how Python's functions check their operands.
      if (b == 0)
        fail<OverflowError>(
            "math domain error: a number is outside the function's domain or range.");
      [[fallthrough]];
    case AtLeast:
      if (b == 0) fail<OverflowError>("{} does not fit: it must not be negative.", a);
      fail<OverflowError>("{} does not fit a dtype that ends at {}.", a, b);
    default:
      if (b < 0) fail("power: an integer cannot have the negative power {}.", b);
      fail<OverflowError>("{} ** {} exceeds 64 bits.", a, b);
  }
}

}  // namespace plait
