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

/// The least and the greatest value of an integer dtype, as far as int64 reaches.
std::pair<int64_t, int64_t> integer_range(DType dtype) {
  const int64_t bits =
      std::min<int64_t>(8 * size_of(dtype) - (is_signed_integer(dtype) ? 1 : 0), 63);
  const int64_t most = INT64_MAX >> (63 - bits);
  return {is_signed_integer(dtype) ? -most - 1 : 0, most};
}

/// The int64 `x`, through nodes that throw if an element is out of range.
Tensor checked_within(Tensor x, int64_t least, int64_t most) {
  for (const auto& [opcode, limit] : {std::pair(Opcode::AtLeast, least), {Opcode::AtMost, most}}) {
    x = bind(ir::Primitive::Elementwise, {x, Tensor(literal_as(limit, DType::Int64))},
             {.opcode = opcode});
  }
  return x;
}

/// As `literal_as`, for a number that is known only when the function runs.
Tensor exact_as(Tensor number, DType dtype) {
  if (is_integer(number.dtype()) && is_integer(dtype)) {
    const auto [least, most] = integer_range(dtype);
    number = checked_within(number, least, most);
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
    result = new_identity(x);
  } else {
    result = bind(ir::Primitive::Convert, {x}, {.dtype = dtype});
  }
  // The tensor is new, so nothing has read the flag; a copy would hide it from the tapes.
  const_cast<detail::TensorData&>(result.data()).weak = weak;
  return result;
}

Tensor convert_exactly(std::string_view op, const Tensor& x, DType dtype, bool weak) {
  const DType from = x.dtype();
  if (from == dtype || !is_integer(from) || !is_integer(dtype) || is_literal(x)) {
    return convert(x, dtype, weak);
  }
  const auto [least, most] = integer_range(dtype);
  const auto [least_given, most_given] = integer_range(from);
  if (from != DType::UInt64 && least <= least_given && most_given <= most) {
    return convert(x, dtype, weak);
  }
  try {
    // The upper half of uint64 turns negative, and is refused as that.
    const Tensor checked =
        checked_within(convert(x, DType::Int64), std::max(least, least_given), most);
    return convert(checked, dtype, weak);
  } catch (const OverflowError& error) {
    const std::string cause = from == DType::UInt64
                                  ? fmt::format("a value does not fit: it is over {}.", most)
                                  : error.what();
    fail<OverflowError>("{}: cannot convert {} to {}: {} Use a wider dtype, or astype to wrap.", op,
                        from, dtype, cause);
  }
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
