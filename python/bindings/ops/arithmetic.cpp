// Binds the rarer elementwise ops, the special functions and the rarer products.
#include "plait/ops/arithmetic.h"

#include "ops/families.h"
#include "plait/ops/products.h"
#include "plait/ops/special.h"

namespace plait::python {

void bind_arithmetic(nb::module_& module) {
  using Unary = Tensor (*)(const Tensor&);
  using Binary = Tensor (*)(const Tensor&, const Tensor&);
  const std::pair<const char*, Unary> unary[] = {
      {"fabs", fabs},       {"deg2rad", deg2rad},   {"rad2deg", rad2deg},   {"angle", angle},
      {"signbit", signbit}, {"isposinf", isposinf}, {"isneginf", isneginf}, {"cbrt", cbrt},
      {"sinc", sinc},       {"erfc", erfc},         {"lgamma", lgamma},     {"i0", i0},
      {"cov", cov},         {"corrcoef", corrcoef}};
  const std::pair<const char*, Binary> binary[] = {{"hypot", hypot},
                                                   {"heaviside", heaviside},
                                                   {"float_power", float_power},
                                                   {"logaddexp2", logaddexp2},
                                                   {"divide_no_nan", divide_no_nan},
                                                   {"copysign", copysign},
                                                   {"nextafter", nextafter},
                                                   {"ldexp", ldexp},
                                                   {"fmax", fmax},
                                                   {"fmin", fmin},
                                                   {"fmod", fmod},
                                                   {"gcd", gcd},
                                                   {"lcm", lcm},
                                                   {"gammainc", gammainc},
                                                   {"inner", inner},
                                                   {"vdot", vdot},
                                                   {"kron", kron},
                                                   {"cdist", cdist}};
  for (const auto& [name, op] : unary) def(module, name, op, "x"_a);
  for (const auto& [name, op] : binary) def(module, name, op, "x1"_a, "x2"_a);
  def(module, "allclose", allclose, "a"_a, "b"_a, "rtol"_a = 1e-5, "atol"_a = 1e-8,
      "equal_nan"_a = false);
  def(module, "view", view, "x"_a, "dtype"_a, "The same bytes as another dtype.");
  def(
      module, "cross",
      [](const Tensor& a, const Tensor& b, int a_axis, int b_axis, int result_axis,
         std::optional<int> axis) {
        return cross(a, b, axis.value_or(a_axis), axis.value_or(b_axis),
                     axis.value_or(result_axis));
      },
      "a"_a, "b"_a, "axisa"_a = -1, "axisb"_a = -1, "axisc"_a = -1, "axis"_a = nb::none());
  def(
      module, "trapezoid",
      [](const Tensor& y, const std::optional<Tensor>& x, const Tensor& dx, int axis) {
        return trapezoid(y, x.value_or(Tensor()), dx, axis);
      },
      "y"_a, "x"_a = nb::none(), "dx"_a = 1.0, "axis"_a = -1);
}

}  // namespace plait::python
