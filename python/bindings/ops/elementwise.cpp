// Binds the elementwise ops and the operators.
#include "plait/ops/elementwise.h"

#include "bindings.h"
#include "convert/numpy.h"
#include "convert/tf_dialect.h"
#include "ops/support.h"
#include "plait/ops/linalg.h"
#include "plait/ops/math.h"
#include "plait/strings.h"
#include "trace/tensor_data.h"

namespace plait::python {
namespace {

struct Unary {
  const char* name;
  Tensor (*function)(const Tensor&);
  /// Python's name for its operator, if it has one.
  const char* method = nullptr;
};

struct Binary {
  const char* name;
  Tensor (*function)(const Tensor&, const Tensor&);
  const char* method = nullptr;
  const char* reflected = nullptr;

  Tensor operator()(nb::handle a, nb::handle b) const {
    if (PyList_Check(a.ptr()) || PyTuple_Check(a.ptr())) {
      const Tensor right = to_tensor(name, b);
      return function(to_tensor_beside(name, a, right), right);
    }
    const Tensor left = to_tensor(name, a);
    return function(left, to_tensor_beside(name, b, left));
  }
};

/// `b`, which throws if it holds an integer zero that is to divide integers.
Tensor checked_divisor(const Tensor& a, const Tensor& b) {
  const auto* number = std::get_if<int64_t>(&b.data().literal);
  const bool may_fail = is_integer(a.dtype()) && is_integer(b.dtype()) && (!number || *number == 0);
  return may_fail ? ops::elementwise(Opcode::Divisor, {b}) : b;
}

Tensor checked_indices(const Tensor& indices) {
  return ops::elementwise(Opcode::AtLeast, {ops::as_indices("indices", indices), 0});
}

/// TensorFlow's `+` joins strings.
Tensor sum_operator(const Tensor& a, const Tensor& b) {
  const bool joins = a.dtype() == DType::String && b.dtype() == DType::String;
  return joins && caller_imports_tf() ? strings::join({a, b}) : add(a, b);
}

/// The operator `//` or `%`. TensorFlow's refuses to divide integers by zero.
template <Tensor (*function)(const Tensor&, const Tensor&)>
Tensor whole_division_operator(const Tensor& a, const Tensor& b) {
  return function(a, is_integer(b.dtype()) && caller_imports_tf() ? checked_divisor(a, b) : b);
}

/// TensorFlow's `/` keeps the digits of 64-bit integers, such as times and ids.
Tensor division_operator(const Tensor& a, const Tensor& b) {
  const auto is_long = [](const Tensor& x) { return size_of(x.dtype()) == 8 && !is_weak(x); };
  const bool widens = is_integer(a.dtype()) && is_integer(b.dtype()) &&
                      (is_long(a) || is_long(b)) && caller_imports_tf();
  return widens ? divide(astype(a, DType::Float64), astype(b, DType::Float64)) : divide(a, b);
}

constexpr Unary kUnary[] = {
    {"negative", negative, "__neg__"},
    {"positive", [](const Tensor& x) { return x; }, "__pos__"},
    {"abs", abs, "__abs__"},
    {"absolute", abs},
    {"invert", invert, "__invert__"},
    {"sign", sign},
    {"floor", floor},
    {"ceil", ceil},
    {"rint", rint},
    {"square", square},
    {"sqrt", sqrt},
    {"rsqrt", rsqrt},
    {"exp", exp},
    {"expm1", expm1},
    {"log", log},
    {"log1p", log1p},
    {"sin", sin},
    {"cos", cos},
    {"tan", tan},
    {"arcsin", arcsin},
    {"arccos", arccos},
    {"sinh", sinh},
    {"cosh", cosh},
    {"tanh", tanh},
    {"arcsinh", arcsinh},
    {"arccosh", arccosh},
    {"arctanh", arctanh},
    {"erf", erf},
    {"trunc", trunc},
    {"reciprocal", reciprocal},
    {"log2", log2},
    {"log10", log10},
    {"exp2", exp2},
    {"arctan", arctan},
    {"isnan", isnan},
    {"isinf", isinf},
    {"isfinite", isfinite},
    {"logical_not", logical_not},
    {"erfinv", erfinv},
};

constexpr Binary kBinary[] = {
    {"add", add},
    {"subtract", subtract, "__sub__", "__rsub__"},
    {"multiply", multiply, "__mul__", "__rmul__"},
    {"divide", divide},
    {"true_divide", divide},
    {"floor_divide", floor_divide},
    {"remainder", remainder},
    {"mod", remainder},
    {"power", power, "__pow__", "__rpow__"},
    {"matmul", matmul, "__matmul__", "__rmatmul__"},
    {"bitwise_and", bitwise_and, "__and__", "__rand__"},
    {"bitwise_or", bitwise_or, "__or__", "__ror__"},
    {"bitwise_xor", bitwise_xor, "__xor__", "__rxor__"},
    {"left_shift", left_shift, "__lshift__", "__rlshift__"},
    {"right_shift", right_shift, "__rshift__", "__rrshift__"},
    {"equal", equal, "__eq__"},
    {"not_equal", not_equal, "__ne__"},
    {"less", less, "__lt__"},
    {"less_equal", less_equal, "__le__"},
    {"greater", greater, "__gt__"},
    {"greater_equal", greater_equal, "__ge__"},
    {"minimum", minimum},
    {"maximum", maximum},
    {"arctan2", arctan2},
    {"logaddexp", logaddexp},
    {"logical_and", logical_and},
    {"logical_or", logical_or},
    {"logical_xor", logical_xor},
};

/// Those that differ in a file that imports `plait.tf`.
constexpr Binary kDialectOperators[] = {
    {"add", sum_operator, "__add__", "__radd__"},
    {"divide", division_operator, "__truediv__", "__rtruediv__"},
    {"floor_divide", whole_division_operator<floor_divide>, "__floordiv__", "__rfloordiv__"},
    {"remainder", whole_division_operator<remainder>, "__mod__", "__rmod__"},
};

void def_operator(OperandClass& operand, const Binary& op, bool reflected) {
  const char* method = reflected ? op.reflected : op.method;
  const auto apply = [&op, reflected](nb::handle self, Raw<Tensor> other) {
    // Text is taken too, or a tensor of strings would silently differ from each of its elements.
    const bool is_text = PyUnicode_Check(other.value.ptr()) || PyBytes_Check(other.value.ptr());
    if (!is_tensor_like(other.value) &&
        !(is_text && to_dtype(op.name, self.attr("dtype")) == DType::String)) {
      return not_implemented();
    }
    return nb::cast(reflected ? op(other.value, self) : op(self, other.value));
  };
  const std::string signature =
      fmt::format("def {}(self, other: plait._typing.TensorLike, /) -> Tensor", method);
  operand.def(method, apply, nb::sig(signature.c_str()));
}

}  // namespace

void bind_elementwise(Namespace& names) {
  nb::module_& module = names.module;
  for (const Unary& op : kUnary) {
    def(module, op.name, op.function, "x"_a);
    if (op.method != nullptr) names.operand.def(op.method, converting(op.name, op.function));
  }
  for (const Binary& op : kBinary) {
    module.def(
        op.name, [&op](Raw<Tensor> a, Raw<Tensor> b) { return op(a.value, b.value); }, "x1"_a,
        "x2"_a);
    if (op.method != nullptr) def_operator(names.operand, op, false);
    if (op.reflected != nullptr) def_operator(names.operand, op, true);
  }
  for (const Binary& op : kDialectOperators) {
    for (const bool reflected : {false, true}) def_operator(names.operand, op, reflected);
  }
  def(module, "checked_indices", checked_indices, "indices"_a,
      "`indices` as int64, which raises if one is negative.");
  def(module, "checked_divisor", checked_divisor, "dividend"_a, "divisor"_a,
      "`divisor`, which raises if it holds a zero and both are integers.");
  names.def_with_method(
      "astype", [](Raw<Tensor> x, DType dtype) { return asarray("astype", x.value, dtype); }, "x"_a,
      "dtype"_a);
  def(names.operand, "__divmod__", [](const Tensor& a, const Tensor& b) {
    return std::pair(floor_divide(a, b), remainder(a, b));
  });
  def(names.operand, "__rdivmod__", [](const Tensor& b, const Tensor& a) {
    return std::pair(floor_divide(a, b), remainder(a, b));
  });
  def(
      names.operand, "__round__",
      [](const Tensor& x, std::optional<int> digits) { return round(x, digits.value_or(0)); },
      "ndigits"_a = nb::none());
  def(module, "where", where, "condition"_a, "x"_a, "y"_a);
  names.def_with_method(
      "clip",
      [](const Tensor& x, const std::optional<Tensor>& low, const std::optional<Tensor>& high) {
        return clip(x, low.value_or(Tensor()), high.value_or(Tensor()));
      },
      "a"_a, "min"_a = nb::none(), "max"_a = nb::none());
  names.def_with_method("round", static_cast<Tensor (*)(const Tensor&, int)>(round), "a"_a,
                        "decimals"_a = 0);
  def(module, "isclose", isclose, "a"_a, "b"_a, "rtol"_a = 1e-5, "atol"_a = 1e-8,
      "equal_nan"_a = false);
  def(module, "nan_to_num", nan_to_num, "x"_a, nb::kw_only(), "nan"_a = 0.0,
      "posinf"_a = nb::none(), "neginf"_a = nb::none());
  module.def(
      "result_type",
      [](const nb::args& operands) {
        Tensors tensors;
        for (const nb::handle x : operands) {
          tensors.push_back(is_tensor_like(x) ? to_tensor("result_type", x)
                                              : astype(0, to_dtype("result_type", x)));
        }
        return to_python(result_type(tensors));
      },
      nb::sig("def result_type(*operands: typing.Any) -> numpy.dtype[typing.Any]"));
}

}  // namespace plait::python
