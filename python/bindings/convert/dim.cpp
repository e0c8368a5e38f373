// Binds symbolic sizes, which act as the Python integers that they stand for.
#include <nanobind/stl/string.h>

#include <cmath>

#include "bindings.h"
#include "convert/numpy.h"
#include "plait/ops/elementwise.h"
#include "trace/conversion.h"

namespace plait::python {
namespace {

using DimClass = nb::class_<Dim>;
using Other = Raw<nb::handle>;

bool is_whole(nb::handle value) {
  return PyLong_Check(value.ptr()) || nb::isinstance<Dim>(value) ||
         nb::isinstance(value, numpy().integer);
}

struct Arithmetic {
  const char* op;
  /// Gives nothing where the result is no size.
  std::optional<Dim> (*on_sizes)(const Dim&, const Dim&);
  Tensor (*on_tensors)(const Tensor&, const Tensor&);

  nb::object operator()(nb::handle a, nb::handle b) const {
    if (is_whole(a) && is_whole(b)) {
      if (const auto size = on_sizes(to_dim(op, a), to_dim(op, b))) return to_python(*size);
    }
    if (is_symbolic_number(a) || is_symbolic_number(b)) return not_implemented();
    const auto is_plain = [](nb::handle x) {
      return is_whole(x) || PyFloat_CheckExact(x.ptr()) || nb::isinstance(x, numpy().ndarray);
    };
    if (is_plain(a) && is_plain(b)) {
      // What is no size is still a Python number, which `int` or `round` may make one again,
      // or stands for an array.
      nb::object number = nb::module_::import_("plait._trace.numbers").attr("on_sizes")(op, a, b);
      if (!number.is_none()) return number;
    }
    // A list times a size is Python's repetition.
    const auto is_number = [](nb::handle x) {
      return is_tensor_like(x) && !PyList_Check(x.ptr()) && !PyTuple_Check(x.ptr());
    };
    if (!is_number(a) || !is_number(b)) return not_implemented();
    // Outside a trace, two numbers would give a Python float: 64 bits wide, and weak.
    const auto is_scalar = [](nb::handle x) { return is_whole(x) || PyFloat_Check(x.ptr()); };
    const auto operand = [&](nb::handle x) {
      const Tensor tensor = to_tensor(op, x);
      return gives_float(a, b) && is_scalar(a) && is_scalar(b)
                 ? convert(tensor, DType::Float64, true)
                 : tensor;
    };
    return nb::cast(on_tensors(operand(a), operand(b)));
  }

  bool gives_float(nb::handle a, nb::handle b) const {
    return on_tensors == divide || PyFloat_Check(a.ptr()) || PyFloat_Check(b.ptr()) ||
           (!nb::isinstance<Dim>(b) && is_whole(b) && b < nb::int_(0));
  }
};

using Size = std::optional<Dim>;

Size plus(const Dim& a, const Dim& b) { return a + b; }
Size minus(const Dim& a, const Dim& b) { return a - b; }
Size times(const Dim& a, const Dim& b) { return a * b; }
/// Python raises at the division, even if nothing ever needs the result. Its error, unlike the
/// engine's, is no ValueError.
Dim as_divisor(const Dim& size) {
  if (decide(size != 0)) return size;
  PyErr_SetString(PyExc_ZeroDivisionError, "integer division or modulo by zero");
  throw nb::python_error();
}
Size quotient(const Dim& a, const Dim& b) { return floor_div(a, as_divisor(b)); }
Size rest(const Dim& a, const Dim& b) { return mod(a, as_divisor(b)); }
Size never(const Dim& /*a*/, const Dim& /*b*/) { return std::nullopt; }

Size small_power(const Dim& base, const Dim& exponent) {
  const auto count = exponent.constant();
  if (!count || *count < 0 || *count > 8) return std::nullopt;
  return product(Shape(*count, base));
}

void def_arithmetic(DimClass& dim, const std::string& name, Arithmetic apply) {
  dim.def(("__" + name + "__").c_str(), [apply](nb::handle a, Other b) {
    return nb::steal<nb::any>(apply(a, b.value).release());
  });
  dim.def(("__r" + name + "__").c_str(), [apply](nb::handle a, Other b) {
    return nb::steal<nb::any>(apply(b.value, a).release());
  });
}

/// `size` against a number that it cannot equal, which lies just above `floor`.
bool compare_between(const Dim& size, int64_t floor, int relation) {
  if (relation == Py_EQ || relation == Py_NE) return relation == Py_NE;
  return decide(size <= floor) == (relation == Py_LT || relation == Py_LE);
}

bool compare_sizes(const Dim& a, const Dim& b, int relation) {
  switch (relation) {
    case Py_EQ: return decide(a == b);
    case Py_NE: return decide(a != b);
    case Py_LT: return decide(a < b);
    case Py_LE: return decide(a <= b);
    case Py_GT: return decide(a > b);
    default: return decide(a >= b);
  }
}

nb::object compare(const Dim& size, nb::handle other, int relation) {
  if (nb::isinstance<Dim>(other)) {
    return nb::bool_(compare_sizes(size, to_dim("compare", other), relation));
  }
  const bool whole = is_whole(other);
  if (!whole && !PyFloat_Check(other.ptr())) return not_implemented();
  // Infinities, NaN and huge numbers compare with every size as they do with 0.
  if (!(other > nb::int_(INT64_MIN) && other < nb::int_(INT64_MAX))) {
    return nb::steal(PyObject_RichCompare(nb::int_(0).ptr(), other.ptr(), relation));
  }
  if (whole) return nb::bool_(compare_sizes(size, to_integer("compare", other), relation));
  const double number = to_real("compare", other);
  const auto floor = static_cast<int64_t>(std::floor(number));
  return nb::bool_(std::floor(number) == number ? compare_sizes(size, floor, relation)
                                                : compare_between(size, floor, relation));
}

/// Plain formatting shows the expression, so that a message about a shape adds no guard.
nb::str format(const Dim& size, const nb::str& specification) {
  if (nb::len(specification) == 0) return nb::str(to_string(resolve(size)).c_str());
  return nb::str(nb::int_(specialize(size)).attr("__format__")(specification));
}

void def_comparison(DimClass& dim, const std::string& name, int relation) {
  dim.def(
      name.c_str(), [relation](const Dim& a, Other b) { return compare(a, b.value, relation); },
      nb::sig(("def " + name + "(self, other: object, /) -> bool").c_str()));
}

}  // namespace

void bind_dim(nb::module_& module) {
  DimClass dim(module, "Dim", "A size that may differ between the calls of a traced function.");
  dim.attr("__array_priority__") = kArrayPriority;
  def_arithmetic(dim, "add", {"add", plus, add});
  def_arithmetic(dim, "sub", {"subtract", minus, subtract});
  def_arithmetic(dim, "mul", {"multiply", times, multiply});
  def_arithmetic(dim, "floordiv", {"floor_divide", quotient, floor_divide});
  def_arithmetic(dim, "mod", {"remainder", rest, remainder});
  def_arithmetic(dim, "truediv", {"divide", never, divide});
  def_arithmetic(dim, "pow", {"power", small_power, power});
  def_comparison(dim, "__eq__", Py_EQ);
  def_comparison(dim, "__ne__", Py_NE);
  def_comparison(dim, "__lt__", Py_LT);
  def_comparison(dim, "__le__", Py_LE);
  def_comparison(dim, "__gt__", Py_GT);
  def_comparison(dim, "__ge__", Py_GE);

  const auto any = [](const Dim& size) { return nb::steal<nb::any>(to_python(size).release()); };
  const auto text = [](const Dim& size) { return to_string(resolve(size)); };
  dim.def("__neg__", [any](const Dim& size) { return any(-size); })
      .def("__pos__", any)
      .def("__abs__", [any](const Dim& size) { return any(max(size, -size)); })
      .def("__index__", specialize)
      .def("__int__", specialize)
      .def("__float__", [](const Dim& size) { return static_cast<double>(specialize(size)); })
      .def("__bool__", [](const Dim& size) { return decide(size != 0); })
      // It must hash as the integer that it equals, or a dict would miss its key in silence.
      .def("__hash__", [](const Dim& size) { return nb::hash(nb::int_(specialize(size))); })
      .def("__copy__", [](const Dim& size) { return size; })
      .def("__deepcopy__", [](const Dim& size, Other /*memo*/) { return size; })
      .def("__format__", format)
      .def("__repr__", text);
}

}  // namespace plait::python
