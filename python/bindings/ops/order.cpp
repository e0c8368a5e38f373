// Binds quantiles, searches, counts, and the reductions that leave NaN out.
#include "plait/ops/order.h"

#include <algorithm>

#include "ops/families.h"
#include "ops/support.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/nan_reduction.h"
#include "plait/ops/reduction.h"
#include "plait/ops/shape.h"

namespace plait::python {
namespace {

using Maybe = std::optional<Tensor>;

template <Tensor (*find)(const Tensor&, int, bool)>
Tensor index_of_extreme(const Tensor& x, std::optional<int> axis, bool keepdims) {
  if (axis) return find(x, *axis, keepdims);
  return reshape(find(ravel(x), 0, false), Shape(keepdims ? x.rank() : 0, 1));
}

template <Tensor (*run)(const Tensor&, int)>
Tensor accumulated(const Tensor& x, std::optional<int> axis) {
  return run(axis ? x : ravel(x), axis.value_or(0));
}

template <Tensor (*find)(const Tensor&, const Tensor&, const Axes&, Between, bool), int whole>
Tensor at_fraction(const Tensor& x, Raw<Tensor> q, const Axes& axes, const std::string& method,
                   bool keepdims) {
  constexpr std::array kMethods = {"linear", "lower", "higher", "midpoint", "nearest"};
  const auto* found = std::find(kMethods.begin(), kMethods.end(), method);
  if (found == kMethods.end()) {
    fail("quantile: the method is linear, lower, higher, midpoint or nearest, not '{}'.", method);
  }
  const Tensor given = nb::isinstance<Tensor>(q.value)
                           ? to_tensor("quantile", q.value)
                           : asarray("quantile", q.value, DType::Float64);
  return find(x, whole == 1 ? given : astype(given, DType::Float64) / whole, axes,
              static_cast<Between>(found - kMethods.begin()), keepdims);
}

Tensor counted(const Tensor& x, const Maybe& weights, const Dim& least,
               const std::optional<Dim>& length) {
  if (length) return bincount(x, weights.value_or(Tensor()), *length);
  return bincount(x, weights.value_or(Tensor()), max(least, ops::count_up_to("bincount", x)));
}

std::pair<Tensor, Tensor> binned(const Tensor& x, Raw<Tensor> bins,
                                 const std::optional<Tensors>& range) {
  constexpr std::string_view kOp = "histogram";
  if (is_sequence(bins.value)) {
    const Tensor edges = to_tensor(kOp, bins.value);
    return {histogram_at(x, edges), edges};
  }
  const Tensors bounds = range.value_or(Tensors(2));
  if (bounds.size() != 2) fail("{}: the range is a pair of numbers.", kOp);
  return histogram(x, to_dim(kOp, bins.value), bounds[0], bounds[1]);
}

nb::object distinct(const Tensor& x, bool with_indices, bool with_inverse, bool with_counts,
                    std::optional<int> axis, const std::optional<Dim>& size, const Maybe& fill) {
  const Unique found = unique(axis ? x : ravel(x), axis.value_or(0), size, fill.value_or(Tensor()));
  nb::list results;
  results.append(found.values);
  if (with_indices) results.append(found.indices);
  if (with_inverse) results.append(axis ? found.inverse : reshape(found.inverse, x.shape()));
  if (with_counts) results.append(found.counts);
  if (results.size() == 1) return results[0];
  return nb::tuple(results);
}

Tensor searched(const Tensor& sorted, const Tensor& values, const std::string& side) {
  if (side != "left" && side != "right") {
    fail("searchsorted: the side is 'left' or 'right', not '{}'.", side);
  }
  return searchsorted(sorted, values, side == "right");
}

}  // namespace

void bind_order(nb::module_& module) {
  const auto a = "a"_a;
  const auto axis = "axis"_a = nb::none();
  const auto keepdims = "keepdims"_a = false;
  const std::pair<const char*, Tensor (*)(const Tensor&, const Axes&, bool)> reductions[] = {
      {"nansum", nansum}, {"nanprod", nanprod}, {"nanmean", nanmean}, {"nanvar", nanvar},
      {"nanstd", nanstd}, {"nanmin", nanmin},   {"nanmax", nanmax},   {"nanmedian", nanmedian},
      {"median", median}, {"ptp", ptp}};
  for (const auto& [name, op] : reductions) def(module, name, op, a, axis, nb::kw_only(), keepdims);
  def(module, "nanargmin", index_of_extreme<nanargmin>, a, axis, nb::kw_only(), keepdims);
  def(module, "nanargmax", index_of_extreme<nanargmax>, a, axis, nb::kw_only(), keepdims);
  def(module, "nancumsum", accumulated<nancumsum>, a, axis);
  def(module, "nancumprod", accumulated<nancumprod>, a, axis);
  for (const auto& [name, op] : {std::pair{"quantile", &at_fraction<quantile, 1>},
                                 {"percentile", &at_fraction<quantile, 100>},
                                 {"nanquantile", &at_fraction<nanquantile, 1>},
                                 {"nanpercentile", &at_fraction<nanquantile, 100>}}) {
    def(module, name, op, a, "q"_a, axis, nb::kw_only(), "method"_a = "linear", keepdims);
  }
  def(
      module, "argpartition",
      [](const Tensor& x, const Dim& kth, std::optional<int> along) {
        return argpartition(along ? x : ravel(x), kth, along.value_or(0));
      },
      a, "kth"_a, "axis"_a = -1);
  def(module, "searchsorted", searched, a, "v"_a, "side"_a = "left");
  def(module, "digitize", digitize, "x"_a, "bins"_a);
  def(module, "isin", isin, "element"_a, "test_elements"_a);
  def(module, "bincount", counted, "x"_a, "weights"_a = nb::none(), "minlength"_a = 0,
      "length"_a = nb::none());
  def(module, "histogram", binned, a, "bins"_a = 10, "range"_a = nb::none());
  module.def("unique", converting("unique", distinct), "ar"_a, "return_index"_a = false,
             "return_inverse"_a = false, "return_counts"_a = false, axis, "size"_a = nb::none(),
             "fill_value"_a = nb::none());
}

}  // namespace plait::python
