// The derivative of each elementwise opcode. At a kink they choose as JAX does, except that the
// slope of abs at 0 is 0.
#include <algorithm>
#include <limits>
#include <numbers>

#include "ops/support.h"
#include "plait/ops/elementwise.h"
#include "trace/trace.h"
#include "transforms/gradients.h"

namespace plait::ops {
namespace {

using enum Opcode;

Tensor unary_gradient(Opcode opcode, const Tensor& x, const Tensor& y, const Tensor& g) {
  constexpr double kErfSlope = 2 * std::numbers::inv_sqrtpi;
  switch (opcode) {
    case Divisor: return g;
    case Negative: return -g;
    case Abs: return g * sign(x);
    case Sqrt: return g * 0.5 / y;
    case Rsqrt: return g * -0.5 * y / x;
    case Exp: return g * y;
    case Expm1: return g * (y + 1);
    case Log: return g / x;
    case Log1p: return g / (x + 1);
    case Sin: return g * cos(x);
    case Cos: return -g * sin(x);
    case Tan: return g * (1 + y * y);
    case Asin: return g * rsqrt(1 - x * x);
    case Acos: return -g * rsqrt(1 - x * x);
    case Sinh: return g * cosh(x);
    case Cosh: return g * sinh(x);
    case Tanh: return g * (1 - y * y);
    case Asinh: return g * rsqrt(x * x + 1);
    case Acosh: return g * rsqrt(x * x - 1);
    case Atanh: return g / (1 - x * x);
    case Sigmoid: return g * (y * (1 - y));
    case Erf: return g * kErfSlope * exp(-(x * x));
    case ErfInv: return g / kErfSlope * exp(y * y);
    // Asking the output lets the input be overwritten.
    case Relu: return elementwise(Gate, {y, g});
    case Sign:
    case Floor:
    case Ceil:
    case Round: return {};
    default: fail<InternalError>("{} has no gradient rule.", info(opcode).name);
  }
}

/// Where the slope of `a ** b` in `a` is 0 because `b` is, and `a ** -1` must not make that NaN.
Tensor has_flat_power(const Tensor& a, const Tensor& b) {
  const auto follows = [&](const auto& tape) { return tape->open && tape->follows(b); };
  if (std::ranges::none_of(context().tapes, follows)) return b == 0;
  // The slope's own derivative in `b` is 1 / a there, so only a base without an inverse is spared.
  return (b == 0) & (abs(a) < double{std::numeric_limits<float>::min()});
}

Tensor binary_gradient(Opcode opcode, bool first, const Tensor& a, const Tensor& b, const Tensor& y,
                       const Tensor& g) {
  const Tensor& own = first ? a : b;
  const Tensor& other = first ? b : a;
  switch (opcode) {
    case Add: return g;
    case Subtract: return first ? g : -g;
    case Multiply: return g * other;
    case Divide: return first ? g / b : -(g * y / b);
    case Remainder: return first ? g : -g * floor_divide(a, b);
    case Power:
      return first ? g * b * power(a, where(has_flat_power(a, b), 1, b - 1))
                   : g * y * log(where(a == 0, 1, a));
    case Atan2: return g * (first ? b : -a) / (a * a + b * b);
    case Minimum:
    case Maximum: return where(own == y, where(other == y, g * 0.5, g), 0);
    case Gate: return first ? Tensor() : elementwise(Gate, {a, g});
    case FloorDivide: return {};
    default: fail<InternalError>("{} has no gradient rule.", info(opcode).name);
  }
}

}  // namespace

Tensor elementwise_gradient(const TapeEntry& entry, int index, const Tensor& gradient) {
  const Opcode opcode = entry.attributes.opcode;
  const Tensors& in = entry.inputs;
  if (opcode == Select) return index == 1 ? where(in[0], gradient, 0) : where(in[0], 0, gradient);
  if (in.size() == 1) return unary_gradient(opcode, in[0], entry.outputs[0], gradient);
  return binary_gradient(opcode, index == 0, in[0], in[1], entry.outputs[0], gradient);
}

}  // namespace plait::ops
