// Binds the ops that combine elements along axes.
#include "plait/ops/reduction.h"

#include "bindings.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/shape.h"
#include "plait/ops/statistics.h"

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
  return reshape(find(ravel(x), 0, false), Shape(keepdims ? x.rank() : 0, 1));
}

template <Tensor (*scan)(const Tensor&, int)>
Tensor running(const Tensor& x, std::optional<int> axis, Chosen dtype, NoOut /*out*/) {
  return in_dtype(scan(in_dtype(axis ? x : ravel(x), dtype), axis.value_or(0)), dtype);
}

template <Tensor (*measure)(const Tensor&, const Axes&, bool, int64_t)>
Tensor spread(const Tensor& x, const Axes& axes, Chosen dtype, NoOut /*out*/, int64_t ddof,
              bool keepdims) {
  return in_dtype(measure(in_dtype(x, dtype), axes, keepdims, ddof), dtype);
}

template <Tensor (*order)(const Tensor&, int)>
Tensor ordered(const Tensor& x, std::optional<int> axis) {
  return order(axis ? x : ravel(x), axis.value_or(0));
}

Tensor weighted(const Tensor& x, const Axes& axes, const std::optional<Tensor>& weights,
                bool keepdims) {
  return average(x, weights.value_or(Tensor()), axes, keepdims);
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
  const auto ddof = "ddof"_a = 0;
  names.def_with_method("var", spread<var>, a, axis, dtype, out, ddof, keepdims);
  names.def_with_method("std", spread<stddev>, a, axis, dtype, out, ddof, keepdims);

  nb::module_& module = names.module;
  def(module, "average", weighted, a, axis, "weights"_a = nb::none(), nb::kw_only(), keepdims);
  def(module, "count_nonzero", count_nonzero, a, axis, nb::kw_only(), keepdims);
  def(module, "diff", diff, a, "n"_a = 1, "axis"_a = -1);
  def(module, "sort", ordered<sort>, a, "axis"_a = -1);
  def(module, "argsort", ordered<argsort>, a, "axis"_a = -1);
  def(module, "top_k", top_k, "x"_a, "k"_a,
      "The k largest along the last axis, and their indices.");
}

}  // namespace plait::python
