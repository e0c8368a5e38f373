// Binds the products, diagonals and triangles of tensors. `matmul` is with the operators.
#include "plait/ops/linalg.h"

#include "bindings.h"

namespace plait::python {
namespace {

/// `axes` is a count, or the axes of `a` and those of `b`.
Tensor tensordot_either_way(const Tensor& a, const Tensor& b, nb::handle axes) {
  constexpr std::string_view kOp = "tensordot";
  if (is_sequence(axes)) {
    if (nb::len(axes) != 2) fail("{}: `axes` is a count, or a pair of lists of axes.", kOp);
    return tensordot(a, b, to_integers(kOp, axes[0]), to_integers(kOp, axes[1]));
  }
  const int count = to_axis(kOp, axes);
  if (count < 0 || count > a.rank() || count > b.rank()) {
    fail("{}: cannot pair {} axes of {} and {}.", kOp, count, a.shape(), b.shape());
  }
  return tensordot(a, b, Ints::range(a.rank() - count, a.rank()), Ints::range(0, count));
}

}  // namespace

void bind_linalg(Namespace& names) {
  nb::module_& module = names.module;
  names.def_with_method("dot", dot, "a"_a, "b"_a);
  def(module, "tensordot", tensordot_either_way, "a"_a, "b"_a, "axes"_a = 2);
  def(module, "outer", outer, "a"_a, "b"_a);
  module.def(
      "einsum",
      [](nb::handle subscripts, const nb::args& operands) {
        return einsum(to_text("einsum", subscripts), to_tensors("einsum", operands));
      },
      nb::sig("def einsum(subscripts: str, /, *operands: plait._typing.TensorLike) -> Tensor"));
  def(module, "diagonal", diagonal, "a"_a, "offset"_a = 0, "axis1"_a = 0, "axis2"_a = 1);
  def(module, "trace", trace, "a"_a, "offset"_a = 0, "axis1"_a = 0, "axis2"_a = 1);
  def(module, "diag", diag, "v"_a, "k"_a = 0);
  def(module, "tril", tril, "m"_a, "k"_a = 0);
  def(module, "triu", triu, "m"_a, "k"_a = 0);
}

}  // namespace plait::python
