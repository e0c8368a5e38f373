// Binds the ops that combine elements along axes.
#include "plait/ops/reduction.h"

#include "bindings.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/shape.h"

namespace plait::python {
namespace {

using Reduction = Tensor (*)(const Tensor&, const Axes&, bool);
using Chosen = std::optional<DType>;

Tensor in_dtype(const Tensor& x, Chosen dtype) { return dtype ? astype(x, *dtype) : x; }

template <Reduction reduce>
Tensor with_dtype(const Tensor& x, const Axes& axes, Chosen dtype, NoOut /*out*/, bool keepdims) {
  return in_dtype(reduce(in_dtype(x, dtype), axes, keepdims), dtype);
}

template <Reduction reduce>
Tensor plain(const Tensor& x, const Axes& axes, NoOut /*out*/, bool keepdims) {
  return reduce(x, axes, keepdims);
}

template <Tensor (*find)(const Tensor&, int, bool)>
Tensor extreme(const Tensor& x, std::optional<int> axis, NoOut /*out*/, bool keepdims) {
  if (axis) return find(x, *axis, keepdims);
  return reshape(find(reshape(x, {-1}), 0, false), Shape(keepdims ? x.rank() : 0, 1));
}

template <Tensor (*scan)(const Tensor&, int)>
Tensor running(const Tensor& x, std::optional<int> axis, Chosen dtype, NoOut /*out*/) {
  return in_dtype(scan(in_dtype(axis ? x : reshape(x, {-1}), dtype), axis.value_or(0)), dtype);
}

}  // namespace

void bind_reduction(Namespace& names) {
  const auto a = "a"_a;
  const auto axis = "axis"_a = nb::none();
  const auto dtype = "dtype"_a = nb::none();
  const auto out = "out"_a = nb::none();
  const auto keepdims = "keepdims"_a = false;
  names.def_with_method("sum", with_dtype<sum>, a, axis, dtype, out, keepdims);
  names.def_with_method("prod", with_dtype<prod>, a, axis, dtype, out, keepdims);
  names.def_with_method("mean", with_dtype<mean>, a, axis, dtype, out, keepdims);
  names.def_with_method("min", plain<min>, a, axis, out, keepdims);
  names.def_with_method("max", plain<max>, a, axis, out, keepdims);
  def(names.module, "amin", plain<min>, a, axis, out, keepdims);
  def(names.module, "amax", plain<max>, a, axis, out, keepdims);
  names.def_with_method("any", plain<any>, a, axis, out, keepdims);
  names.def_with_method("all", plain<all>, a, axis, out, keepdims);
  names.def_with_method("argmin", extreme<argmin>, a, axis, out, keepdims);
  names.def_with_method("argmax", extreme<argmax>, a, axis, out, keepdims);
  names.def_with_method("cumsum", running<cumsum>, a, axis, dtype, out);
  names.def_with_method("cumprod", running<cumprod>, a, axis, dtype, out);
  def(names.module, "argsort", argsort, a, "axis"_a = -1);
}

}  // namespace plait::python
