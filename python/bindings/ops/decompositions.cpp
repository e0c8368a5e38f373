// Binds `plait.linalg`.
#include "plait/ops/decompositions.h"

#include "ops/families.h"

namespace plait::python {
namespace {

using Cutoff = std::optional<Tensor>;

/// NumPy's: two axes, or a matrix and an order, ask for a norm of matrices.
Tensor any_norm(const Tensor& x, nb::handle order, const Axes& axes, bool keepdims) {
  constexpr std::string_view kOp = "norm";
  const int count = axes.list() ? axes.list()->size() : x.rank();
  if (order.is_none()) return linalg::vector_norm(x, 2, axes, keepdims);
  if (!nb::isinstance<nb::str>(order)) {
    return (count == 1 ? linalg::vector_norm : linalg::matrix_norm)(x, to_real(kOp, order), axes,
                                                                    keepdims);
  }
  const std::string name = to_text(kOp, order);
  if (count != 2 || (name != "fro" && name != "nuc")) {
    fail("{}: there is no order '{}' over {} axes of {}.", kOp, name, count, x.shape());
  }
  return name == "fro" ? linalg::vector_norm(x, 2, axes, keepdims)
                       : linalg::nuclear_norm(x, axes, keepdims);
}

std::pair<Tensor, Tensor> qr_by_mode(const Tensor& a, const std::string& mode) {
  if (mode != "reduced" && mode != "complete") {
    fail("qr: the mode is 'reduced' or 'complete', not '{}'.", mode);
  }
  return linalg::qr(a, mode == "complete");
}

nb::object svd_or_values(const Tensor& a, bool complete, bool with_vectors) {
  if (!with_vectors) return nb::cast(linalg::svdvals(a));
  const auto [u, s, vt] = linalg::svd(a, complete);
  return nb::make_tuple(u, s, vt);
}

}  // namespace

void bind_decompositions(nb::module_ module) {
  const auto a = "a"_a;
  const auto b = "b"_a;
  const auto rcond = "rcond"_a = nb::none();
  def(module, "cholesky", linalg::cholesky, a, "upper"_a = false);
  def(module, "cholesky_inverse", linalg::cholesky_inverse, a, "upper"_a = false);
  def(module, "lu_factor", linalg::lu_factor, a);
  def(module, "qr", qr_by_mode, a, "mode"_a = "reduced");
  def(module, "eigh", linalg::eigh, a);
  def(module, "eig", linalg::eig, a);
  def(module, "svd", svd_or_values, a, "full_matrices"_a = true, "compute_uv"_a = true);
  def(module, "solve", linalg::solve, a, b);
  def(module, "solve_triangular", linalg::solve_triangular, a, b, "lower"_a = false);
  def(module, "inv", linalg::inv, a);
  def(
      module, "pinv",
      [](const Tensor& x, const Cutoff& cut) { return linalg::pinv(x, cut.value_or(Tensor())); }, a,
      rcond);
  def(
      module, "lstsq",
      [](const Tensor& x, const Tensor& y, const Cutoff& cut) {
        return linalg::lstsq(x, y, cut.value_or(Tensor()));
      },
      a, b, rcond, "The shortest x that minimizes |a x - b|.");
  def(
      module, "matrix_rank",
      [](const Tensor& x, const Cutoff& cut) {
        return linalg::matrix_rank(x, cut.value_or(Tensor()));
      },
      a, "tol"_a = nb::none());
  def(module, "det", linalg::det, a);
  def(module, "slogdet", linalg::slogdet, a);
  def(module, "matrix_power", linalg::matrix_power, a, "n"_a);
  def(module, "norm", any_norm, "x"_a, "ord"_a = nb::none(), "axis"_a = nb::none(),
      "keepdims"_a = false);
}

}  // namespace plait::python
