#include "plait/ops/decompositions.h"

#include <cmath>

#include "ops/linalg/factors.h"
#include "ops/reals.h"
#include "ops/support.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/linalg.h"
#include "plait/ops/reduction.h"
#include "plait/transforms.h"

namespace plait::linalg {
namespace {

using ops::rows_of;
using ops::transposed;

/// The matrices of an op in float64, and the way back to the dtype of its results.
struct Matrices {
  enum Form : uint8_t { Any, Square };

  Matrices(std::string_view op, const Tensor& a, Form form, const Tensor& other = {})
      : dtype(ops::float_dtype(op, {a, other.has_value() ? other : a})), wide(ops::as_double(a)) {
    if (a.rank() < 2 || (form == Square && !decide(rows_of(a) == a.shape().back()))) {
      fail("{}: needs {}matrices, not the shape {}.", op, form == Square ? "square " : "",
           a.shape());
    }
  }

  Tensor matrix(const Tensor& result) const { return ops::in_dtype(result, dtype); }
  Tensor vector(const Tensor& row) const { return matrix(squeeze(row, -2)); }
  Tensor scalar(const Tensor& single) const { return matrix(squeeze(single, {-2, -1})); }
  Tensor symmetric() const { return (wide + transposed(wide)) / 2; }

  /// How small a singular value, relative to the largest, rounding in `dtype` can make of a zero.
  Tensor rounding() const {
    const double epsilon = dtype == DType::Float64 ? 0x1p-52 : 0x1p-23;
    return astype(from_size(max(rows_of(wide), wide.shape().back())), DType::Float64) * epsilon;
  }

  DType dtype;
  Tensor wide;
};

/// `solver(b)`, where `b` may hold vectors.
Tensor with_columns(std::string_view op, const Matrices& a, const Tensor& b,
                    const std::function<Tensor(const Tensor&)>& solver) {
  const bool is_vector = b.rank() == 1 || b.rank() == a.wide.rank() - 1;
  if (b.rank() == 0 || !decide((is_vector ? b.shape().back() : rows_of(b)) == rows_of(a.wide))) {
    fail("{}: the right side {} does not suit {}.", op, b.shape(), a.wide.shape());
  }
  const Tensor x = solver(ops::as_double(is_vector ? expand_dims(b, -1) : b));
  return a.matrix(is_vector ? squeeze(x, -1) : x);
}

/// The first of descending values, or nothing if there is none.
Tensor largest_of(const Tensor& values) {
  return slice(values, -1, 0, min(values.shape().back(), 1));
}

Tensor pseudo_inverse(const Tensor& a, const Tensor& rcond) {
  const Tensors factors = ops::factor_svd(a, false);
  const Tensor& s = factors[0];
  const Tensor is_kept = s > largest_of(s) * expand_dims(ops::as_double(rcond), {-2, -1});
  const Tensor p = ops::exact_matmul(factors[2] * where(is_kept, 1 / where(is_kept, s, 1), 0),
                                     transposed(factors[1]));
  // The gradient of the factors breaks down at equal singular values, and this one does not.
  const auto pull_back = [a, p](const Tensors& given) {
    const Tensor back = transposed(p);
    const Tensor left = ops::exact_matmul(ops::exact_matmul(transposed(given[0]), p), back);
    const Tensor right = ops::exact_matmul(ops::exact_matmul(back, p), transposed(given[0]));
    return Tensors{left - ops::exact_matmul(a, ops::exact_matmul(p, left)) + right -
                   ops::exact_matmul(ops::exact_matmul(right, p), a) -
                   ops::exact_matmul(ops::exact_matmul(back, given[0]), back)};
  };
  return with_gradient({p}, {a}, pull_back)[0];
}

/// `measure` of the matrices that two axes of `x` span.
Tensor measure_matrices(const Tensor& x, const Axes& axes, bool keepdims,
                        const std::function<Tensor(const Tensor&)>& measure) {
  const Ints plane = ops::checked_axes("norm", x, axes);
  if (plane.size() != 2) fail("norm: this order needs two axes of {}, not {}.", x.shape(), plane);
  const Tensor result = measure(moveaxis(ops::as_float("norm", x), plane, {-2, -1}));
  return keepdims ? reshape(result, ops::with_ones_at(x.shape(), plane)) : result;
}

}  // namespace

Tensor cholesky(const Tensor& a, bool upper) {
  const Matrices given("cholesky", a, Matrices::Square);
  const Tensor lower = given.matrix(ops::factor_cholesky(given.symmetric()));
  return upper ? transposed(lower) : lower;
}

Tensor cholesky_inverse(const Tensor& factor, bool upper) {
  const Matrices given("cholesky_inverse", factor, Matrices::Square);
  const Tensor inverse = ops::solve_triangle(upper ? transposed(given.wide) : given.wide,
                                             ops::identity_beside(given.wide), true);
  return given.matrix(ops::exact_matmul(transposed(inverse), inverse));
}

std::pair<Tensor, Tensor> lu_factor(const Tensor& a) {
  const Matrices given("lu_factor", a, Matrices::Any);
  const Tensors factors = ops::factor_lu(given.wide);
  return {given.matrix(factors[0]), astype(squeeze(factors[1], -2), DType::Int32)};
}

std::pair<Tensor, Tensor> qr(const Tensor& a, bool complete) {
  const Matrices given("qr", a, Matrices::Any);
  const Tensors factors = ops::factor_qr(given.wide, complete);
  return {given.matrix(factors[0]), given.matrix(factors[1])};
}

std::pair<Tensor, Tensor> eigh(const Tensor& a) {
  const Matrices given("eigh", a, Matrices::Square);
  const Tensors factors = ops::factor_eigh(given.symmetric());
  return {given.vector(factors[0]), given.matrix(factors[1])};
}

std::pair<Tensor, Tensor> eig(const Tensor& a) {
  const Matrices given("eig", a, Matrices::Square);
  const Tensors factors = ops::factor_eig(given.wide);
  return {given.vector(factors[0]), given.matrix(factors[1])};
}

std::tuple<Tensor, Tensor, Tensor> svd(const Tensor& a, bool complete) {
  const Matrices given("svd", a, Matrices::Any);
  const Tensors factors = ops::factor_svd(given.wide, complete);
  return {given.matrix(factors[1]), given.vector(factors[0]), given.matrix(transposed(factors[2]))};
}

Tensor svdvals(const Tensor& a) {
  const Matrices given("svdvals", a, Matrices::Any);
  return given.vector(ops::singular_values(given.wide));
}

Tensor solve(const Tensor& a, const Tensor& b) {
  const Matrices given("solve", a, Matrices::Square, b);
  return with_columns("solve", given, b,
                      [&](const Tensor& side) { return ops::solve_square(given.wide, side); });
}

Tensor solve_triangular(const Tensor& a, const Tensor& b, bool lower) {
  const Matrices given("solve_triangular", a, Matrices::Square, b);
  return with_columns("solve_triangular", given, b, [&](const Tensor& side) {
    return ops::solve_triangle(given.wide, side, lower);
  });
}

Tensor inv(const Tensor& a) {
  const Matrices given("inv", a, Matrices::Square);
  return given.matrix(ops::solve_square(given.wide, ops::identity_beside(given.wide)));
}

Tensor pinv(const Tensor& a, const Tensor& rcond) {
  const Matrices given("pinv", a, Matrices::Any);
  return given.matrix(
      pseudo_inverse(given.wide, rcond.has_value() ? rcond : 10 * given.rounding()));
}

Tensor lstsq(const Tensor& a, const Tensor& b, const Tensor& rcond) {
  const Matrices given("lstsq", a, Matrices::Any, b);
  const Tensor cutoff =
      rcond.has_value() ? where(rcond < 0, given.rounding(), rcond) : given.rounding();
  return with_columns("lstsq", given, b, [&](const Tensor& side) {
    return ops::exact_matmul(pseudo_inverse(given.wide, cutoff), side);
  });
}

Tensor det(const Tensor& a) {
  const Matrices given("det", a, Matrices::Square);
  return given.scalar(ops::determinants(given.wide)[0]);
}

std::pair<Tensor, Tensor> slogdet(const Tensor& a) {
  const Matrices given("slogdet", a, Matrices::Square);
  const Tensors results = ops::determinants(given.wide);
  return {given.scalar(results[1]), given.scalar(results[2])};
}

Tensor matrix_rank(const Tensor& a, const Tensor& tolerance) {
  const Matrices given("matrix_rank", a, Matrices::Any);
  const Tensor s = squeeze(ops::singular_values(given.wide), -2);
  return sum(
      s > (tolerance.has_value() ? expand_dims(tolerance, -1) : largest_of(s) * given.rounding()),
      -1);
}

Tensor matrix_power(const Tensor& a, int64_t exponent) {
  if (a.rank() < 2 || !decide(rows_of(a) == a.shape().back())) {
    fail("matrix_power: needs square matrices, not the shape {}.", a.shape());
  }
  if (exponent == 0) return broadcast_to(ops::identity_beside(a), a.shape());
  Tensor result;
  Tensor base = exponent < 0 ? inv(a) : a;
  for (int64_t rest = exponent; rest != 0; rest /= 2) {
    if (rest % 2 != 0) result = result.has_value() ? ops::exact_matmul(result, base) : base;
    if (rest / 2 != 0) base = ops::exact_matmul(base, base);
  }
  return result;
}

Tensor vector_norm(const Tensor& x, double order, const Axes& axes, bool keepdims) {
  const Ints along = ops::checked_axes("norm", x, axes);
  const Tensor wide = ops::widened(ops::as_float("norm", x));
  const auto measure = [&] {
    if (order == 2) return sqrt(sum(square(wide), along, keepdims));
    if (order == 1) return sum(abs(wide), along, keepdims);
    if (order == 0) return sum(astype(wide != 0, wide.dtype()), along, keepdims);
    if (order == HUGE_VAL) return max(abs(wide), along, keepdims);
    if (order == -HUGE_VAL) return min(abs(wide), along, keepdims);
    return power(sum(power(abs(wide), order), along, keepdims), 1 / order);
  };
  return ops::narrowed(measure(), x.dtype());
}

Tensor matrix_norm(const Tensor& x, double order, const Axes& axes, bool keepdims) {
  const double kind = std::abs(order);
  if (kind != 1 && kind != 2 && kind != HUGE_VAL) fail("norm: matrices have no order {}.", order);
  return measure_matrices(x, axes, keepdims, [&](const Tensor& a) {
    const Tensor candidates = kind == 2 ? svdvals(a) : sum(abs(a), kind == 1 ? -2 : -1);
    return order > 0 ? max(candidates, -1) : min(candidates, -1);
  });
}

Tensor nuclear_norm(const Tensor& x, const Axes& axes, bool keepdims) {
  return measure_matrices(x, axes, keepdims, [](const Tensor& a) { return sum(svdvals(a), -1); });
}

}  // namespace plait::linalg
