#include "plait/ops/special.h"

#include <cmath>
#include <numbers>

#include "ops/reals.h"
#include "plait/ops/elementwise.h"

namespace plait {
namespace {

Tensor polygamma(const Tensor& order, const Tensor& x) {
  return ops::map_doubles("polygamma", numerics::polygamma, order, x,
                          [](const Tensors& in, const Tensor& /*y*/, int /*index*/) {
                            return polygamma(in[0] + 1, in[1]);
                          });
}

Tensor bessel_i1(const Tensor& x) {
  return ops::map_doubles("i1", numerics::bessel_i1, x,
                          [](const Tensors& in, const Tensor& y, int /*index*/) {
                            const Tensor is_zero = in[0] == 0;
                            return i0(in[0]) - where(is_zero, 0.5, y / where(is_zero, 1, in[0]));
                          });
}

Tensor gammainc_slope(const Tensors& in, const Tensor& /*y*/, int index) {
  const Tensor& a = in[0];
  const Tensor& x = in[1];
  if (index == 0)
    return ops::map_doubles("gammainc_slope", numerics::gammainc_slope, a, x, nullptr);
  return exp((a - 1) * log(where((a == 1) & (x == 0), 1, x)) - x - lgamma(a));
}

}  // namespace

Tensor cbrt(const Tensor& x) {
  return ops::map_doubles(
      "cbrt", [](double value) { return std::cbrt(value); }, x,
      [](const Tensors& /*in*/, const Tensor& y, int /*index*/) { return 1 / (3 * y * y); });
}

Tensor sinc(const Tensor& x) {
  const DType dtype = ops::float_dtype("sinc", {x});
  const Tensor turn = ops::as_double(x) * std::numbers::pi;
  // Near 0 the series keeps the derivatives right.
  const Tensor is_small = abs(turn) < 1e-4;
  const Tensor safe = where(is_small, 1, turn);
  return ops::in_dtype(where(is_small, 1 - turn * turn / 6, sin(safe) / safe), dtype);
}

Tensor erfc(const Tensor& x) {
  return ops::map_doubles(
      "erfc", [](double value) { return std::erfc(value); }, x,
      [](const Tensors& in, const Tensor& /*y*/, int /*index*/) {
        return exp(-square(in[0])) * (-2 * std::numbers::inv_sqrtpi);
      });
}

Tensor lgamma(const Tensor& x) {
  return ops::map_doubles(
      "lgamma", numerics::log_gamma, x,
      [](const Tensors& in, const Tensor& /*y*/, int /*index*/) { return polygamma(0, in[0]); });
}

Tensor gammainc(const Tensor& a, const Tensor& x) {
  return ops::map_doubles("gammainc", numerics::gammainc, a, x, gammainc_slope);
}

Tensor i0(const Tensor& x) {
  return ops::map_doubles(
      "i0", numerics::bessel_i0, x,
      [](const Tensors& in, const Tensor& /*y*/, int /*index*/) { return bessel_i1(in[0]); });
}

}  // namespace plait
