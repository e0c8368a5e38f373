#include "trace/conversion.h"

#include <algorithm>
#include <utility>

#include "core/dispatch.h"
#include "cpu/scalar_ops.h"
#include "plait/debug.h"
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
    *array.data_as<T>() = cpu::convert<T>(number);
    return array;
  });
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
    if (is_integer(exact->dtype()) && is_integer(dtype) &&
        promote_types(x.dtype(), dtype) != dtype) {
      run_effect(
          [dtype](std::span<const Array> number) {
            literal_as(*number[0].data_as<int64_t>(), dtype);
          },
          {*exact});
    }
    result = bind(ir::Primitive::Convert, {*exact}, {.dtype = dtype});
  } else if (is_literal(x) && !is_followed(x)) {
    result = Tensor(literal_as(std::get<double>(x.data().literal), dtype));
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
  auto data = std::make_shared<detail::TensorData>(
      bind(ir::Primitive::Convert, {exact}, {.dtype = dtype}).data());
  data->weak = true;
  data->literal = exact;
  return Tensor(std::move(data));
}

}  // namespace plait
