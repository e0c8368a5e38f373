#include "plait/ops/creation.h"

#include <algorithm>
#include <cmath>

#include "ir/rules/rules.h"
#include "ops/support.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/math.h"
#include "plait/ops/shape.h"
#include "trace/bind.h"
#include "trace/conversion.h"
#include "trace/placement.h"
#include "trace/trace.h"

namespace plait {

using ir::Primitive;

namespace {

Tensor filled(std::string_view op, const Shape& shape, const Tensor& value, DType dtype) {
  ir::check_shape(op, shape);
  const Tensor view = broadcast_to(astype(value, dtype), shape);
  // Outside a trace the memory is taken now, so that a size too large fails where it is asked for.
  return context().trace != nullptr ? view : bind(Primitive::Convert, {view}, {.dtype = dtype});
}

Tensor zero(DType dtype) {
  return dtype == DType::String ? Tensor(Array::from_strings({}, {""})) : astype(0, dtype);
}

}  // namespace

Tensor from_size(const Dim& size) {
  if (const auto value = resolve(size).constant()) return *value;
  return bind(Primitive::Size, {}, {.starts = {size}});
}

Tensor full(const Shape& shape, const Tensor& value, DType dtype) {
  return filled("full", shape, value, dtype);
}
Tensor zeros(const Shape& shape, DType dtype) { return filled("zeros", shape, zero(dtype), dtype); }
Tensor ones(const Shape& shape, DType dtype) { return filled("ones", shape, 1, dtype); }
Tensor zeros_like(const Tensor& x) { return broadcast_to(beside(x, zero(x.dtype())), x.shape()); }
Tensor ones_like(const Tensor& x) {
  return broadcast_to(beside(x, astype(1, x.dtype())), x.shape());
}

Tensor arange(const Dim& count, DType dtype) {
  return astype(bind(Primitive::Iota, {astype(0, DType::Int64)}, {.shape = {max(count, 0)}}),
                dtype);
}

Tensor arange(const Dim& start, const Dim& stop, const Dim& step, DType dtype) {
  if (decide(step == 0)) fail("arange: the step cannot be 0.");
  Tensor values = arange(ceil_div(stop - start, step));
  if (!proven(step == 1)) values = values * from_size(step);
  if (!proven(start == 0)) values = values + from_size(start);
  return astype(values, dtype);
}

Tensor arange_real(double start, double stop, double step, DType dtype) {
  const double count = std::ceil((stop - start) / step);
  if (step == 0 || !(count < 0x1p62)) {
    fail("arange: cannot count from {} to {} in steps of {}.", start, stop, step);
  }
  return astype(arange(static_cast<int64_t>(std::max(count, 0.0)), DType::Float64) * step + start,
                dtype);
}

Tensor arange_between(const Tensor& start, const Tensor& stop, const Tensor& step, DType dtype) {
  Tensors bounds = {start, stop, step};
  const bool is_real = is_float(result_type(bounds));
  for (Tensor& bound : bounds) {
    if (bound.rank() != 0)
      fail<TypeError>("arange: a bound must be a scalar, not {}.", bound.shape());
    bound = astype(bound, is_real ? DType::Float64 : DType::Int64);
  }
  const Tensor span = bounds[1] - bounds[0];
  const Tensor count = is_real ? ceil(span / bounds[2]) : -floor_divide(-span, bounds[2]);
  // No size is negative, so a step of 0 fails.
  const Tensor checked = where(bounds[2] == 0, -1, astype(maximum(count, 0), DType::Int64));
  const Tensor values =
      arange(run_time_size(checked, {"arange"}), bounds[0].dtype()) * bounds[2] + bounds[0];
  return !is_real && is_integer(dtype) ? convert_exactly("arange", values, dtype)
                                       : astype(values, dtype);
}

Tensor linspace(const Tensor& start, const Tensor& stop, const Dim& count, bool endpoint,
                DType dtype) {
  if (decide(count < 0)) fail("linspace: the count {} is negative.", count);
  const Shape each = ir::broadcast_shapes("linspace", start.shape(), stop.shape());
  const Tensor first = astype(start, DType::Float64);
  const Tensor last = astype(stop, DType::Float64);
  const Tensor gaps = from_size(max(endpoint ? count - 1 : count, 1));
  const Tensor steps =
      reshape(arange(count, DType::Float64), ops::joined({count}, Shape(each.size(), 1)));
  const Tensor values = where(steps == gaps, last, steps * ((last - first) / gaps) + first);
  return astype(is_float(dtype) ? values : floor(values), dtype);
}

}  // namespace plait
