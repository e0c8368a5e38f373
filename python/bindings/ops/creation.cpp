// Binds the ops that make tensors.
#include "plait/ops/creation.h"

#include <algorithm>
#include <cmath>

#include "bindings.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/shape.h"
#include "trace/placement.h"

namespace plait::python {
namespace {

using Chosen = std::optional<DType>;

template <Tensor (*fill)(const Shape&, DType)>
Tensor filled(const Shape& shape, Chosen dtype) {
  return fill(shape, dtype.value_or(DType::Float32));
}

Tensor filled_with(const Shape& shape, Raw<Tensor> value, Chosen dtype) {
  const Tensor fill = asarray("full", value.value, dtype);
  return full(shape, fill, fill.dtype());
}

Tensor filled_like(const Tensor& x, Raw<Tensor> value, Chosen dtype) {
  return broadcast_to(beside(x, asarray("full_like", value.value, dtype.value_or(x.dtype()))),
                      x.shape());
}

template <int value>
Tensor constant_like(const Tensor& x, Chosen dtype) {
  return broadcast_to(beside(x, astype(value, dtype.value_or(x.dtype()))), x.shape());
}

/// An argument of `arange`. A whole float counts as a size too, so that a Dim beside it stays free.
struct Bound {
  explicit Bound(nb::handle value) {
    is_real = !nb::isinstance<Dim>(value) && is_float(to_tensor("arange", value).dtype());
    if (!is_real) {
      size = to_dim("arange", value);
    } else if (real = to_real("arange", value);
               real == std::trunc(real) && std::abs(real) < 0x1p53) {
      size = static_cast<int64_t>(real);
    }
  }

  double as_real() const { return size ? static_cast<double>(specialize(*size)) : real; }

  bool is_real = false;
  double real = 0;
  std::optional<Dim> size;
};

bool is_traced_bound(nb::handle value) {
  return nb::isinstance<Tensor>(value) ? !nb::cast<const Tensor&>(value).is_concrete()
                                       : is_traced_integer(value);
}

Tensor range(Raw<Tensor> first, Raw<Tensor> second, Raw<Tensor> third, Chosen dtype) {
  const bool from_zero = second.value.is_none();
  const std::array<nb::object, 3> given = {
      from_zero ? nb::int_(0) : nb::borrow(first.value),
      nb::borrow(from_zero ? first.value : second.value),
      third.value.is_none() ? nb::int_(1) : nb::borrow(third.value)};
  if (std::ranges::any_of(given, is_traced_bound)) {
    Tensors bounds;
    for (const nb::handle bound : given) bounds.push_back(to_tensor("arange", bound));
    const bool is_real = is_float(result_type(bounds));
    return arange_between(bounds[0], bounds[1], bounds[2],
                          dtype.value_or(is_real ? DType::Float32 : DType::Int32));
  }
  const Bound start(given[0]);
  const Bound stop(given[1]);
  const Bound step(given[2]);
  if (!dtype && (start.is_real || stop.is_real || step.is_real)) dtype = DType::Float32;
  if (!start.size || !stop.size || !step.size) {
    return arange_real(start.as_real(), stop.as_real(), step.as_real(), *dtype);
  }
  if (!dtype) dtype = promote_types(default_dtype(*start.size), default_dtype(*stop.size));
  return arange(*start.size, *stop.size, *step.size, *dtype);
}

Tensor spaced(const Tensor& start, const Tensor& stop, const Dim& count, bool endpoint,
              Chosen dtype, int axis) {
  const DType given = result_type(std::array{start, stop});
  if (!dtype) dtype = is_float(given) ? given : DType::Float32;
  return moveaxis(linspace(start, stop, count, endpoint, *dtype), {0}, {axis});
}

Tensor ones_on_diagonal(const Dim& rows, const std::optional<Dim>& columns, const Dim& offset,
                        Chosen dtype) {
  return eye(rows, columns.value_or(rows), offset, dtype.value_or(DType::Float32));
}

}  // namespace

void bind_creation(Namespace& names) {
  nb::module_& module = names.module;
  const auto dtype = "dtype"_a = nb::none();
  def(module, "zeros", filled<zeros>, "shape"_a, dtype);
  def(module, "ones", filled<ones>, "shape"_a, dtype);
  def(module, "full", filled_with, "shape"_a, "fill_value"_a, dtype);
  def(module, "zeros_like", constant_like<0>, "a"_a, dtype);
  def(module, "ones_like", constant_like<1>, "a"_a, dtype);
  def(module, "full_like", filled_like, "a"_a, "fill_value"_a, dtype);
  def(module, "arange", range, "start"_a, "stop"_a = nb::none(), "step"_a = nb::none(), dtype);
  def(module, "linspace", spaced, "start"_a, "stop"_a, "num"_a = 50, "endpoint"_a = true,
      nb::kw_only(), dtype, "axis"_a = 0);
  def(module, "eye", ones_on_diagonal, "N"_a, "M"_a = nb::none(), "k"_a = 0, dtype);
}

}  // namespace plait::python
