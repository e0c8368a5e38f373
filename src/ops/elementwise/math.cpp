#include "plait/ops/math.h"

#include <cmath>
#include <limits>

#include "ir/rules/rules.h"
#include "ops/reals.h"
#include "ops/support.h"
#include "plait/autodiff.h"
#include "plait/ops/elementwise.h"

namespace plait {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Tensor truth(const Tensor& x) { return astype(x, DType::Bool); }

/// Whole powers of the base give whole numbers exactly, so that `floor` and `ceil` of them hold.
Tensor logarithm(std::string_view op, const Tensor& x, double base) {
  const Tensor wide = ops::widened(ops::as_float(op, x));
  const Tensor result = log(wide) / std::log(base);
  const Tensor rough = stop_gradient(result);
  const Tensor whole = rint(rough);
  const Tensor is_power = isfinite(rough) & (power(base, whole) == wide);
  return ops::narrowed(result + where(is_power, whole - rough, 0), x.dtype());
}

double largest_finite(DType dtype) {
  switch (dtype) {
    case DType::Float16: return 0x1.ffcp15;
    case DType::BFloat16: return 0x1.fep127;
    case DType::Float32: return std::numeric_limits<float>::max();
    default: return std::numeric_limits<double>::max();
  }
}

}  // namespace

Tensor clip(const Tensor& x, const Tensor& low, const Tensor& high) {
  Shape shape = x.shape();
  for (const Tensor& bound : {low, high}) {
    if (bound.has_value()) shape = ir::broadcast_shapes("clip", shape, bound.shape());
  }
  const Tensor raised = low.has_value() ? maximum(x, low) : x;
  return high.has_value() ? minimum(raised, high) : raised;
}

Tensor round(const Tensor& x, int decimals) {
  if (decimals == 0 || (decimals > 0 && !is_float(x.dtype()))) return rint(x);
  const Tensor wide = is_float(x.dtype()) ? ops::widened(x) : astype(x, DType::Float64);
  const double scale = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  const Tensor result = decimals > 0 ? rint(wide * scale) / scale : rint(wide / scale) * scale;
  return ops::in_dtype(result, x.dtype());
}

Tensor trunc(const Tensor& x) { return is_float(x.dtype()) ? where(x < 0, ceil(x), floor(x)) : x; }

Tensor reciprocal(const Tensor& x) { return 1 / ops::as_float("reciprocal", x); }
Tensor log2(const Tensor& x) { return logarithm("log2", x, 2); }
Tensor log10(const Tensor& x) { return logarithm("log10", x, 10); }
Tensor exp2(const Tensor& x) { return power(2, ops::as_float("exp2", x)); }
Tensor arctan(const Tensor& x) { return arctan2(ops::as_float("arctan", x), 1); }

Tensor logaddexp(const Tensor& a, const Tensor& b) {
  ir::broadcast_shapes("logaddexp", a.shape(), b.shape());
  const Tensors operands = ops::promoted("logaddexp", std::array{a, b}, true);
  const Tensor x = ops::widened(operands[0]);
  const Tensor y = ops::widened(operands[1]);
  // Unlike maximum and abs, a choice leaves every derivative right where the two are equal.
  const Tensor high = where(x > y, x, y);
  const Tensor low = where(x > y, y, x);
  const Tensor gap = where(isinf(high) & (low == high), 0, low - high);
  return ops::narrowed(high + log1p(exp(gap)), operands[0].dtype());
}

Tensor isnan(const Tensor& x) { return not_equal(x, x); }
Tensor isinf(const Tensor& x) { return abs(ops::as_float("isinf", x)) == kInfinity; }
Tensor isfinite(const Tensor& x) { return abs(ops::as_float("isfinite", x)) < kInfinity; }

Tensor isclose(const Tensor& a, const Tensor& b, double rtol, double atol, bool equal_nan) {
  ir::broadcast_shapes("isclose", a.shape(), b.shape());
  Tensors operands = ops::promoted("isclose", std::array{a, b});
  for (Tensor& x : operands) x = is_float(x.dtype()) ? ops::widened(x) : astype(x, DType::Float64);
  const Tensor& x = operands[0];
  const Tensor& y = operands[1];
  const Tensor close = (x == y) | (isfinite(y) & (abs(x - y) <= abs(y) * rtol + atol));
  return equal_nan ? close | (isnan(x) & isnan(y)) : close;
}

Tensor nan_to_num(const Tensor& x, double nan, std::optional<double> posinf,
                  std::optional<double> neginf) {
  if (!is_float(x.dtype())) return x;
  const double largest = largest_finite(x.dtype());
  const Tensor bounded = where(x == kInfinity, posinf.value_or(largest),
                               where(x == -kInfinity, neginf.value_or(-largest), x));
  return where(isnan(x), nan, bounded);
}

Tensor logical_not(const Tensor& x) { return ~truth(x); }

Tensor logical_and(const Tensor& a, const Tensor& b) {
  ir::broadcast_shapes("logical_and", a.shape(), b.shape());
  return truth(a) & truth(b);
}

Tensor logical_or(const Tensor& a, const Tensor& b) {
  ir::broadcast_shapes("logical_or", a.shape(), b.shape());
  return truth(a) | truth(b);
}

Tensor logical_xor(const Tensor& a, const Tensor& b) {
  ir::broadcast_shapes("logical_xor", a.shape(), b.shape());
  return truth(a) != truth(b);
}

}  // namespace plait
