#include "plait/ops/elementwise.h"

#include "ops/support.h"
#include "ops/text/strings.h"
#include "trace/bind.h"
#include "trace/conversion.h"
#include "trace/tensor_data.h"

namespace plait {
namespace {

using ops::elementwise;
using enum Opcode;

int kind_of(DType dtype) { return dtype == DType::Bool ? 0 : is_integer(dtype) ? 1 : 2; }

Tensor rounding(Opcode opcode, const Tensor& x) {
  return kind_of(x.dtype()) < 2 ? x : elementwise(opcode, {x});
}

/// A comparison has an answer even where a weak integer does not fit the other side's dtype.
Tensor compare(Opcode opcode, const Tensor& a, const Tensor& b) {
  if (a.dtype() == DType::String && b.dtype() == DType::String &&
      (opcode == Equal || opcode == NotEqual)) {
    const Tensor same = ops::equal_strings(a, b);
    return opcode == Equal ? same : invert(same);
  }
  const auto exceeds = [](const Tensor& weak, const Tensor& other) {
    if (!is_weak(weak) || !is_integer(weak.dtype()) || !is_integer(other.dtype())) return false;
    const auto* number = std::get_if<int64_t>(&weak.data().literal);
    const int64_t bits = 8 * size_of(other.dtype()) - (is_signed_integer(other.dtype()) ? 1 : 0);
    return number == nullptr ||
           (*number < 0 && (is_unsigned_integer(other.dtype()) || *number < -128)) ||
           (bits < 63 && *number >= int64_t{1} << bits);
  };
  if (!exceeds(a, b) && !exceeds(b, a)) return elementwise(opcode, {a, b});
  const DType dtype = promote_types(a.dtype(), b.dtype());
  return elementwise(opcode, {convert(a, dtype), convert(b, dtype)});
}

std::optional<int64_t> literal_value(const Tensor& x) {
  if (const auto* number = std::get_if<int64_t>(&x.data().literal)) return *number;
  return std::nullopt;
}

}  // namespace

Tensor astype(const Tensor& x, DType dtype) { return convert(x, dtype); }

DType result_type(std::span<const Tensor> operands) {
  std::optional<DType> strong;
  std::optional<DType> weak;
  for (const Tensor& x : operands) {
    std::optional<DType>& joined = is_weak(x) ? weak : strong;
    joined = promote_types(joined.value_or(x.dtype()), x.dtype());
  }
  if (!strong && !weak) fail("result_type: needs at least one tensor.");
  return strong && (!weak || kind_of(*weak) <= kind_of(*strong)) ? *strong : *weak;
}

Tensor negative(const Tensor& x) { return elementwise(Negative, {x}); }
Tensor abs(const Tensor& x) { return x.dtype() == DType::Bool ? x : elementwise(Abs, {x}); }
Tensor sign(const Tensor& x) { return elementwise(Sign, {x}); }
Tensor invert(const Tensor& x) { return elementwise(Invert, {x}); }
Tensor floor(const Tensor& x) { return rounding(Floor, x); }
Tensor ceil(const Tensor& x) { return rounding(Ceil, x); }
Tensor rint(const Tensor& x) { return rounding(Round, x); }
Tensor square(const Tensor& x) { return x * x; }
Tensor relu(const Tensor& x) { return elementwise(Relu, {x}); }

Tensor sqrt(const Tensor& x) { return elementwise(Sqrt, {x}); }
Tensor rsqrt(const Tensor& x) { return elementwise(Rsqrt, {x}); }
Tensor exp(const Tensor& x) { return elementwise(Exp, {x}); }
Tensor expm1(const Tensor& x) { return elementwise(Expm1, {x}); }
Tensor log(const Tensor& x) { return elementwise(Log, {x}); }
Tensor log1p(const Tensor& x) { return elementwise(Log1p, {x}); }
Tensor sin(const Tensor& x) { return elementwise(Sin, {x}); }
Tensor cos(const Tensor& x) { return elementwise(Cos, {x}); }
Tensor tan(const Tensor& x) { return elementwise(Tan, {x}); }
Tensor arcsin(const Tensor& x) { return elementwise(Asin, {x}); }
Tensor arccos(const Tensor& x) { return elementwise(Acos, {x}); }
Tensor sinh(const Tensor& x) { return elementwise(Sinh, {x}); }
Tensor cosh(const Tensor& x) { return elementwise(Cosh, {x}); }
Tensor tanh(const Tensor& x) { return elementwise(Tanh, {x}); }
Tensor arcsinh(const Tensor& x) { return elementwise(Asinh, {x}); }
Tensor arccosh(const Tensor& x) { return elementwise(Acosh, {x}); }
Tensor arctanh(const Tensor& x) { return elementwise(Atanh, {x}); }
Tensor sigmoid(const Tensor& x) { return elementwise(Sigmoid, {x}); }
Tensor erf(const Tensor& x) { return elementwise(Erf, {x}); }
Tensor erfinv(const Tensor& x) { return elementwise(ErfInv, {x}); }
Tensor divide(const Tensor& a, const Tensor& b) { return elementwise(Divide, {a, b}); }
Tensor arctan2(const Tensor& a, const Tensor& b) { return elementwise(Atan2, {a, b}); }

Tensor add(const Tensor& a, const Tensor& b) { return elementwise(Add, {a, b}); }
Tensor subtract(const Tensor& a, const Tensor& b) { return elementwise(Subtract, {a, b}); }
Tensor multiply(const Tensor& a, const Tensor& b) { return elementwise(Multiply, {a, b}); }
Tensor floor_divide(const Tensor& a, const Tensor& b) { return elementwise(FloorDivide, {a, b}); }
Tensor remainder(const Tensor& a, const Tensor& b) { return elementwise(Remainder, {a, b}); }
Tensor minimum(const Tensor& a, const Tensor& b) { return elementwise(Minimum, {a, b}); }
Tensor maximum(const Tensor& a, const Tensor& b) { return elementwise(Maximum, {a, b}); }
Tensor bitwise_and(const Tensor& a, const Tensor& b) { return elementwise(And, {a, b}); }
Tensor bitwise_or(const Tensor& a, const Tensor& b) { return elementwise(Or, {a, b}); }
Tensor bitwise_xor(const Tensor& a, const Tensor& b) { return elementwise(Xor, {a, b}); }
Tensor left_shift(const Tensor& a, const Tensor& b) { return elementwise(ShiftLeft, {a, b}); }
Tensor right_shift(const Tensor& a, const Tensor& b) { return elementwise(ShiftRight, {a, b}); }

Tensor power(const Tensor& a, const Tensor& b) {
  // Small whole powers are products, which are many times faster.
  if (a.dtype() != DType::Bool) {
    if (literal_value(b) == 2) return a * a;
    if (literal_value(b) == 3) return a * a * a;
  }
  return elementwise(Power, {a, b});
}

Tensor equal(const Tensor& a, const Tensor& b) { return compare(Equal, a, b); }
Tensor not_equal(const Tensor& a, const Tensor& b) { return compare(NotEqual, a, b); }
Tensor less(const Tensor& a, const Tensor& b) { return compare(Less, a, b); }
Tensor less_equal(const Tensor& a, const Tensor& b) { return compare(LessEqual, a, b); }
Tensor greater(const Tensor& a, const Tensor& b) { return compare(Less, b, a); }
Tensor greater_equal(const Tensor& a, const Tensor& b) { return compare(LessEqual, b, a); }

Tensor where(const Tensor& condition, const Tensor& if_true, const Tensor& if_false) {
  const Tensors choices = ops::promoted("where", std::array{if_true, if_false});
  if (choices[0].dtype() == DType::String) {
    return ops::select_strings(convert(condition, DType::Bool), choices[0], choices[1]);
  }
  const Tensor result =
      bind(ir::Primitive::Elementwise,
           {convert(condition, DType::Bool), ops::widened(choices[0]), ops::widened(choices[1])},
           {.opcode = Select});
  return ops::narrowed(result, choices[0].dtype());
}

}  // namespace plait
