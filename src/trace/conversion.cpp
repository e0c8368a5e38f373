#include "trace/conversion.h"

#include <algorithm>
#include <utility>

#include "core/dispatch.h"

#include "core/scalar_ops.h"
#include "trace/bind.h"
#include "trace/tensor_data.h"
#include "trace/trace.h"

namespace plait {
namespace {

template <class Exact>
Array literal_as(Exact number, DType dtype) {
  return dispatch_numeric(dtype, [&]<class T>() {
    if constexpr (std::is_integral_v<Exact> && std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      if (!std::in_range<T>(number)) fail<OverflowError>("{} does not fit in {}.", number, dtype);
    }
    Array array = Array::empty(dtype, {});
    *array.data_as<T>() = convert<T>(number);
    return array;
  });
}

/// As `literal_as`, for a number that is known only when the function runs.
Tensor exact_as(Tensor number, DType dtype) {
  if (is_integer(number.dtype()) && is_integer(dtype)) {
    const int64_t bits =
        std::min<int64_t>(8 * size_of(dtype) - (is_signed_integer(dtype) ? 1 : 0), 63);
    const int64_t most = INT64_MAX >> (63 - bits);
    const int64_t least = is_signed_integer(dtype) ? -most - 1 : 0;
    for (const auto& [opcode, limit] :
         {std::pair(Opcode::AtLeast, least), {Opcode::AtMost, most}}) {
      number = bind(ir::Primitive::Elementwise, {number, Tensor(literal_as(limit, DType::Int64))},
                    {.opcode = opcode});
    }
  }
  return bind(ir::Primitive::Convert, {number}, {.dtype = dtype});
}

bool is_followed(const Tensor& x) {
  const auto& tapes = context().tapes;
  return std::any_of(tapes.begin(), tapes.end(),
                     [&](const auto& tape) { return tape->follows(x); });
}

}  // namespace

Tensor convert(const Tensor& x, DType dtype, bool weak) {
  if (x.dtype() == dtype && is_weak(x) == weak) return x;
  Tensor result;
  if (const auto* integer = std::get_if<int64_t>(&x.data().literal)) {
    result = Tensor(literal_as(*integer, dtype));
  } else if (const auto* exact = std::get_if<Tensor>(&x.data().literal);
             exact != nullptr && !is_followed(x)) {
    result = exact_as(*exact, dtype);
  } else if (is_literal(x) && !is_followed(x)) {
    result = Tensor(literal_as(std::get<double>(x.data().literal), dtype));
  } else if (is_weak(x) && !x.is_concrete() && x.dtype() == DType::Int64 && is_integer(dtype) &&
             (size_of(dtype) < 4 || is_unsigned_integer(dtype))) {
    // A symbolic size, which must fit as the integer that it stands for must.
    result = exact_as(x, dtype);
  } else if (x.dtype() == dtype) {
    // A view, so that only the flag changes and tapes still see the step.
    result = bind(ir::Primitive::Broadcast, {x}, {.shape = x.shape()});
  } else {
    result = bind(ir::Primitive::Convert, {x}, {.dtype = dtype});
  }
  // The tensor is new, so nothing has read the flag; a copy would hide it from the tapes.
  const_cast<detail::TensorData&>(result.data()).weak = weak;
  return result;
}

bool converts_implicitly(DType from, DType to) {
  if (from == to) return true;
  if (from == DType::String || to == DType::String || to == DType::Bool) return false;
  return is_float(to) || !is_float(from);
}

Tensor as_literal(const Tensor& exact, DType dtype) {
  auto data = std::make_shared<detail::TensorData>(exact_as(exact, dtype).data());
  data->weak = true;
  data->literal = exact;
  return Tensor(std::move(data));
}

}  // namespace plait
