#include "plait/ops/arithmetic.h"

#include <cmath>
#include <cstring>
#include <numbers>
#include <numeric>

#include "ops/reals.h"
#include "plait/autodiff.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/math.h"
#include "plait/ops/reduction.h"
#include "plait/ops/shape.h"

namespace plait {
namespace {

/// Checks the shapes here, so that an error names `op`.
std::pair<Tensor, Tensor> alike(std::string_view op, const Tensor& a, const Tensor& b,
                                bool floating) {
  ir::broadcast_shapes(op, a.shape(), b.shape());
  Tensors operands = ops::promoted(op, std::array{a, b}, floating);
  return {std::move(operands[0]), std::move(operands[1])};
}

DType signed_of_width(DType dtype) {
  const int64_t bytes = size_of(dtype);
  return bytes == 2 ? DType::Int16 : bytes == 4 ? DType::Int32 : DType::Int64;
}

Tensor common_divisor(const char* op, const Tensor& a, const Tensor& b) {
  if (!is_integer(a.dtype())) fail<TypeError>("{}: needs integers, not {}.", op, a.dtype());
  const auto magnitude = [](const Tensor& x) {
    const Tensor wide = astype(x, DType::UInt64);
    return is_signed_integer(x.dtype()) ? where(x < 0, 0 - wide, wide) : wide;
  };
  const auto visit = [](const ops::Elements& at) {
    ops::element<uint64_t>(at[2]) =
        std::gcd(ops::element<uint64_t>(at[0]), ops::element<uint64_t>(at[1]));
  };
  return astype(
      ops::call_on_elements("gcd", "", {magnitude(a), magnitude(b)}, DType::UInt64, visit),
      a.dtype());
}

/// Each element's bytes as a dtype of the same width.
Tensor same_bits(const Tensor& x, DType dtype) {
  const auto copy = [bytes = size_of(dtype)](const ops::Elements& at) {
    std::memcpy(at[1], at[0], bytes);
  };
  return ops::call_on_elements("view", std::string(name_of(dtype)), {stop_gradient(x)}, dtype,
                               copy);
}

DType unsigned_of_width(DType dtype) {
  return size_of(dtype) == 1 ? DType::UInt8
                             : static_cast<DType>(static_cast<int>(signed_of_width(dtype)) + 4);
}

}  // namespace

Tensor fabs(const Tensor& x) { return abs(ops::as_float("fabs", x)); }

Tensor deg2rad(const Tensor& x) {
  return ops::narrowed(ops::widened(ops::as_float("deg2rad", x)) * (std::numbers::pi / 180),
                       x.dtype());
}

Tensor rad2deg(const Tensor& x) {
  return ops::narrowed(ops::widened(ops::as_float("rad2deg", x)) * (180 / std::numbers::pi),
                       x.dtype());
}

Tensor angle(const Tensor& x) { return arctan2(0, ops::as_float("angle", x)); }

Tensor hypot(const Tensor& a, const Tensor& b) {
  return ops::map_doubles(
      "hypot", [](double x, double y) { return std::hypot(x, y); }, a, b,
      [](const Tensors& in, const Tensor& y, int index) { return divide_no_nan(in[index], y); });
}

Tensor heaviside(const Tensor& x, const Tensor& at_zero) {
  const auto [value, middle] = alike("heaviside", x, at_zero, true);
  return where(value == 0, middle, where(value < 0, 0, where(value > 0, 1, value)));
}

Tensor float_power(const Tensor& a, const Tensor& b) {
  const auto [base, exponent] = alike("float_power", a, b, true);
  return power(base, exponent);
}

Tensor logaddexp2(const Tensor& a, const Tensor& b) {
  const auto [x, y] = alike("logaddexp2", a, b, true);
  constexpr double kLog = std::numbers::ln2;
  return ops::in_dtype(logaddexp(ops::as_double(x) * kLog, ops::as_double(y) * kLog) / kLog,
                       x.dtype());
}

Tensor divide_no_nan(const Tensor& a, const Tensor& b) {
  const auto [x, y] = alike("divide_no_nan", a, b, true);
  // Dividing by the zero as well would put NaN into the gradient.
  const Tensor is_zero = y == 0;
  return where(is_zero, 0, x / where(is_zero, 1, y));
}

Tensor copysign(const Tensor& magnitude, const Tensor& sign) {
  const auto [x, y] = alike("copysign", magnitude, sign, true);
  return where(signbit(x) == signbit(y), x, -x);
}

Tensor nextafter(const Tensor& x, const Tensor& towards) {
  const auto [from, to] = alike("nextafter", stop_gradient(x), stop_gradient(towards), true);
  const DType dtype = from.dtype();
  const DType whole = signed_of_width(dtype);
  // The bits of a float's magnitude count up as it does.
  const Tensor grows = (from == 0) | ((to > from) == (from > 0));
  const Tensor moved = view(view(abs(from), whole) + astype(where(grows, 1, -1), whole), dtype);
  const Tensor next = where(where(from == 0, to, from) < 0, -moved, moved);
  return where(isnan(from) | isnan(to), from + to, where(from == to, to, next));
}

Tensor ldexp(const Tensor& x, const Tensor& exponent) {
  if (!is_integer(exponent.dtype())) {
    fail<TypeError>("ldexp: the exponent must be an integer, not {}.", exponent.dtype());
  }
  const auto scale = [](double value, double by) {
    constexpr double kBeyondRange = 4096;
    return std::ldexp(value, static_cast<int>(std::clamp(by, -kBeyondRange, kBeyondRange)));
  };
  return ops::map_doubles(
      "ldexp", scale, astype(x, ops::float_dtype("ldexp", {x})), exponent,
      [](const Tensors& in, const Tensor& /*y*/, int /*index*/) { return exp2(in[1]); });
}

Tensor fmax(const Tensor& a, const Tensor& b) {
  const auto [x, y] = alike("fmax", a, b, false);
  return where((x > y) | isnan(y), x, y);
}

Tensor fmin(const Tensor& a, const Tensor& b) {
  const auto [x, y] = alike("fmin", a, b, false);
  return where((x < y) | isnan(y), x, y);
}

Tensor fmod(const Tensor& a, const Tensor& b) {
  const auto [x, y] = alike("fmod", a, b, false);
  if (x.dtype() == DType::Bool) return fmod(astype(x, DType::Int32), y);
  if (is_float(x.dtype())) return where(signbit(x), -remainder(-x, abs(y)), remainder(x, abs(y)));
  const Tensor floored = remainder(x, y);
  return where((floored != 0) & ((x < 0) != (y < 0)), floored - y, floored);
}

Tensor gcd(const Tensor& a, const Tensor& b) {
  const auto [x, y] = alike("gcd", a, b, false);
  return common_divisor("gcd", x, y);
}

Tensor lcm(const Tensor& a, const Tensor& b) {
  const auto [x, y] = alike("lcm", a, b, false);
  const Tensor divisor = common_divisor("lcm", x, y);
  return abs(floor_divide(x, where(divisor == 0, 1, divisor)) * y);
}

Tensor signbit(const Tensor& x) {
  return (is_float(x.dtype()) ? view(x, signed_of_width(x.dtype())) : x) < 0;
}

Tensor isposinf(const Tensor& x) { return ops::as_float("isposinf", x) == HUGE_VAL; }
Tensor isneginf(const Tensor& x) { return ops::as_float("isneginf", x) == -HUGE_VAL; }

Tensor allclose(const Tensor& a, const Tensor& b, double rtol, double atol, bool equal_nan) {
  return all(isclose(a, b, rtol, atol, equal_nan));
}

Tensor view(const Tensor& x, DType dtype) {
  if (x.dtype() == DType::String || dtype == DType::String) {
    fail<TypeError>("view: strings have no fixed bytes.");
  }
  if (dtype == x.dtype()) return x;
  if (dtype == DType::Bool) return view(x, DType::UInt8) != 0;
  const int64_t from = size_of(x.dtype());
  const int64_t to = size_of(dtype);
  if (from == to) return same_bits(x, dtype);
  if (x.rank() == 0 || !decide(mod(x.shape().back() * from, to) == 0)) {
    fail("view: the last axis of {} {} is no whole number of {}.", x.dtype(), x.shape(), dtype);
  }
  // The first of the narrow elements is the low end of a wide one.
  const DType wide = unsigned_of_width(from > to ? x.dtype() : dtype);
  const int64_t narrow = std::min(from, to);
  const int64_t ratio = std::max(from, to) / narrow;
  const Tensor shifts = arange(ratio, wide) * (8 * narrow);
  const Tensor bits = astype(view(x, unsigned_of_width(x.dtype())), wide);
  const Shape rows = ops::head(x.shape(), x.rank() - 1);
  const Dim length = floor_div(x.shape().back() * from, to);
  const Tensor parts =
      from > to ? reshape(right_shift(expand_dims(bits, -1), shifts), ops::joined(rows, {length}))
                : sum(left_shift(reshape(bits, ops::joined(rows, {length, ratio})), shifts), -1);
  return view(astype(parts, unsigned_of_width(dtype)), dtype);
}

}  // namespace plait
