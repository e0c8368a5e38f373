// `def`, which binds a C++ function so that its arguments convert as plait's do. nanobind's own
// casters cannot throw, so they could not say which op was given what.
#pragma once

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <string>
#include <tuple>

#include "convert/convert.h"
#include "core/fail.h"

namespace plait::python {

using namespace nb::literals;

/// The Python base of Tensor and Variable, which holds the operators and methods that they share.
struct Operand {};
using OperandClass = nb::class_<Operand>;

/// NumPy's `out`, which its functions pass on to methods. Only None is taken.
struct NoOut {};

/// How a parameter of type `T` converts, and its annotation in the stubs.
template <class T>
struct Parameter;

#define PLAIT_PARAMETER(T, annotation, conversion)                             \
  template <>                                                                  \
  struct Parameter<T> {                                                        \
    static constexpr auto kName = nb::detail::const_name(annotation);          \
    static T convert([[maybe_unused]] std::string_view op, nb::handle value) { \
      return conversion;                                                       \
    }                                                                          \
  }

int to_axis(std::string_view op, nb::handle value);
bool to_flag(std::string_view op, nb::handle value);
double to_real(std::string_view op, nb::handle value);
std::string to_text(std::string_view op, nb::handle value);
NoOut to_no_out(std::string_view op, nb::handle value);

PLAIT_PARAMETER(Tensor, "plait._typing.TensorLike", to_tensor(op, value));
PLAIT_PARAMETER(Tensors, "plait._typing.TensorsLike", to_tensors(op, value));
PLAIT_PARAMETER(DType, "plait._typing.DTypeLike", to_dtype(op, value));
PLAIT_PARAMETER(Dim, "typing.SupportsIndex", to_dim(op, value));
PLAIT_PARAMETER(Shape, "plait._typing.ShapeLike", to_sizes(op, value));
PLAIT_PARAMETER(Ints, "plait._typing.ShapeLike", to_integers(op, value));
PLAIT_PARAMETER(Axes, "plait._typing.ShapeLike",
                value.is_none() ? Axes() : Axes(to_integers(op, value)));
PLAIT_PARAMETER(int, "typing.SupportsIndex", to_axis(op, value));
PLAIT_PARAMETER(int64_t, "typing.SupportsIndex", to_integer(op, value));
PLAIT_PARAMETER(double, "float", to_real(op, value));
PLAIT_PARAMETER(bool, "bool", to_flag(op, value));
PLAIT_PARAMETER(std::string, "str", to_text(op, value));
PLAIT_PARAMETER(Device, "str", device_from_name(to_text(op, value)));
PLAIT_PARAMETER(NoOut, "None", to_no_out(op, value));
PLAIT_PARAMETER(nb::handle, "typing.Any", value);

/// Give it the default `nb::none()`.
template <class T>
struct Parameter<std::optional<T>> {
  static constexpr auto kName = Parameter<T>::kName;
  static std::optional<T> convert(std::string_view op, nb::handle value) {
    if (value.is_none()) return std::nullopt;
    return Parameter<T>::convert(op, value);
  }
};

/// Any Python value, annotated as a `T` and not converted yet.
template <class T>
struct Raw {
  nb::handle value;
};

template <class T>
struct Parameter<Raw<T>> {
  static constexpr auto kName = Parameter<T>::kName;
  static Raw<T> convert(std::string_view /*op*/, nb::handle value) { return {value}; }
};

template <class Result, class... Ts>
auto converting(const char* op, Result (*function)(Ts...)) {
  return [op, function](Raw<std::decay_t<Ts>>... arguments) -> Result {
    // Braces convert from left to right, so variables are read in that order.
    return std::apply(function, std::tuple<std::decay_t<Ts>...>{
                                    Parameter<std::decay_t<Ts>>::convert(op, arguments.value)...});
  };
}

/// `function` is a function, or a lambda that captures nothing. `scope` is a module or a class.
template <class Scope, class Function, class... Extra>
void def(Scope& scope, const char* name, Function function, const Extra&... extra) {
  scope.def(name, converting(name, +function), extra...);
}

/// Where a family of ops is bound.
struct Namespace {
  nb::module_ module;
  OperandClass operand;

  /// Binds a function that is also a method of its first argument.
  template <class Function, class First, class... Extra>
  void def_with_method(const char* name, Function function, const First& first,
                       const Extra&... extra) {
    def(module, name, function, first, extra...);
    def(operand, name, function, extra...);
  }
};

}  // namespace plait::python

template <class T>
struct nanobind::detail::type_caster<plait::python::Raw<T>> {
  NB_TYPE_CASTER(plait::python::Raw<T>, plait::python::Parameter<T>::kName)

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    value.value = source;
    return true;
  }
};

/// Lets None through too, for the conversion to accept or to name.
template <class T>
struct nanobind::detail::has_arg_defaults<plait::python::Raw<T>> : std::true_type {};
