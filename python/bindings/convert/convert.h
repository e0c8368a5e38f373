// Python values as plait's, and back. Each `op` is the name that an error opens with.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <string_view>

#include "plait/ops/axes.h"
#include "plait/tensor.h"
#include "plait/variable.h"

namespace nb = nanobind;

namespace plait::python {

/// Throws `TypeError`, saying that `op` expected `wanted` and what it got.
[[noreturn]] void fail_on_type(std::string_view op, std::string_view wanted, nb::handle got);

/// Whether `to_tensor` is meant for values of this type. Text is not counted.
bool is_tensor_like(nb::handle value);
/// An operand. A Tensor keeps its identity, numbers and sizes are weak, and arrays are copied.
Tensor to_tensor(std::string_view op, nb::handle value);
/// As `to_tensor`, but a list of floats keeps all its digits if `other` is float64.
Tensor to_tensor_beside(std::string_view op, nb::handle value, const Tensor& other);
/// A strong tensor, converted from the exact values of `value`.
Tensor asarray(std::string_view op, nb::handle value, std::optional<DType> dtype);
/// The operands in a sequence, or the rows of an array.
Tensors to_tensors(std::string_view op, nb::handle values);
/// A Python bool, int or float as a bool, int64 or float64 scalar.
Array exact_scalar(nb::handle number);
/// The variable that `value` is, or stands for.
std::optional<Variable> as_variable(nb::handle value);

DType to_dtype(std::string_view op, nb::handle value);
int64_t to_integer(std::string_view op, nb::handle value);
/// Whether it is a `plait._trace.numbers.Number`.
bool is_symbolic_number(nb::handle value);
/// An integer scalar, or a Python int, that has a value only while the traced function runs.
bool is_traced_integer(nb::handle value);
Dim to_dim(std::string_view op, nb::handle value);
/// A sequence of sizes, or one.
Shape to_sizes(std::string_view op, nb::handle value);
/// A sequence of integers, or one.
Ints to_integers(std::string_view op, nb::handle value);
/// int32 if `size` fits, else int64: the dtype that the same number has outside a trace.
DType default_dtype(const Dim& size);
/// Whether `value` has a length and items: a list, a tuple, a range, or an array with an axis.
bool is_sequence(nb::handle value);

/// An int, unless the size is symbolic.
nb::object to_python(const Dim& size);
nb::tuple to_python(const Shape& shape);

}  // namespace plait::python
