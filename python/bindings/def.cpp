#include "def.h"

#include <utility>

#include "convert/numpy.h"

namespace plait::python {

int to_axis(std::string_view op, nb::handle value) {
  const int64_t axis = to_integer(op, value);
  if (!std::in_range<int>(axis)) fail("{}: {} is out of range.", op, axis);
  return static_cast<int>(axis);
}

bool to_flag(std::string_view op, nb::handle value) {
  if (!PyNumber_Check(value.ptr()) && !value.is_none()) fail_on_type(op, "True or False", value);
  return static_cast<bool>(nb::bool_(value));
}

double to_real(std::string_view op, nb::handle value) {
  if (!PyNumber_Check(value.ptr())) fail_on_type(op, "a number", value);
  return static_cast<double>(nb::float_(value));
}

std::string to_text(std::string_view op, nb::handle value) {
  if (!nb::isinstance<nb::str>(value)) fail_on_type(op, "a string", value);
  return to_bytes(op, value);
}

NoOut to_no_out(std::string_view op, nb::handle value) {
  if (!value.is_none()) fail<TypeError>("{}: takes no `out`, because tensors are immutable.", op);
  return {};
}

}  // namespace plait::python
