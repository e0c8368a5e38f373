#include "ops/linalg/factors.h"

#include "ops/reals.h"
#include "ops/support.h"
#include "plait/autodiff.h"
#include "plait/control_flow.h"
#include "plait/ops/arithmetic.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/indexing.h"
#include "plait/ops/linalg.h"
#include "plait/ops/reduction.h"
#include "plait/ops/repetition.h"

namespace plait::ops {
namespace {

using Shapes = std::vector<Shape>;
using Wanted = std::vector<bool>;

/// The rule of a kernel with one input. `given` has zeros where no gradient arrives.
GradientRule rule_of_one(Tensor (*rule)(const Tensor& a, const Tensors& out,
                                        const Tensors& given)) {
  return [rule](const TapeEntry& call, const Wanted& /*wanted*/, Tensors given) {
    for (size_t i = 0; i < given.size(); ++i) {
      if (!given[i].has_value()) given[i] = zeros_like(call.outputs[i]);
    }
    return Tensors{rule(call.inputs[0], call.outputs, given)};
  };
}

Shapes like_last(const Shape& /*first*/, const Shape& last) { return {last}; }
Shapes values_and_vectors(const Shape& a, const Shape& /*last*/) { return {{1, a[0]}, a}; }

/// x times the inverse of a triangle.
Tensor divide_by_triangle(const Tensor& x, const Tensor& triangle, bool lower) {
  return transposed(solve_triangle(transposed(triangle), transposed(x), !lower));
}

/// 1 / (row[j] - row[i]). Equal values give 0, which is right for a loss that does not tell their
/// vectors apart.
Tensor inverse_gaps(const Tensor& row) { return divide_no_nan(1, row - transposed(row)); }

Tensor resized(const Tensor& x, const Dim& rows, const Dim& columns) {
  std::vector<std::pair<Dim, Dim>> widths(x.rank());
  widths[x.rank() - 2].second = max(rows - rows_of(x), 0);
  widths.back().second = max(columns - x.shape().back(), 0);
  return slice(slice(pad(x, widths), -2, 0, rows), -1, 0, columns);
}

Tensor cholesky_gradient(const Tensor& /*a*/, const Tensors& out, const Tensors& given) {
  const Tensor upper = transposed(out[0]);
  const Tensor inner = tril(exact_matmul(upper, given[0])) * (1 - identity_beside(upper) / 2);
  return divide_by_triangle(solve_triangle(upper, inner, false), out[0], true);
}

Tensor lu_gradient(const Tensor& a, const Tensors& out, const Tensors& given) {
  // Both factors are made square with the identity.
  const Dim& rows = rows_of(a);
  const Dim& columns = a.shape().back();
  const Tensor lower = transposed(tril(resized(out[0], rows, rows), -1) + identity_beside(a));
  const Tensor added = eye(columns, columns, 0, a.dtype()) * (arange(columns) >= from_size(rows));
  const Tensor upper = transposed(triu(resized(out[0], columns, columns)) + added);
  const Tensor inner =
      tril(exact_matmul(lower, given[0]), -1) + triu(exact_matmul(given[0], upper));
  const Tensor permuted = divide_by_triangle(solve_triangle(lower, inner, false), upper, true);
  return take_along_axis(permuted, transposed(astype(out[2], DType::Int64)), -2);
}

Tensor tall_qr_gradient(const Tensor& q, const Tensor& r, const Tensor& gq, const Tensor& gr) {
  const Tensor inner = exact_matmul(r, transposed(triu(gr))) - exact_matmul(transposed(gq), q);
  const Tensor mirrored = tril(inner) + transposed(tril(inner, -1));
  return divide_by_triangle(gq + exact_matmul(q, mirrored), transposed(r), true);
}

Tensor qr_gradient(const Tensor& a, const Tensors& out, const Tensors& given) {
  const Dim& rows = rows_of(a);
  const Dim& columns = a.shape().back();
  if (decide(rows_of(out[1]) > columns)) {
    fail<NotImplementedError>("qr: the complete factors of a tall matrix have no gradient.");
  }
  if (decide(rows >= columns)) return tall_qr_gradient(out[0], out[1], given[0], given[1]);
  const auto left = [&](const Tensor& x) { return slice(x, -1, 0, rows); };
  const auto right = [&](const Tensor& x) { return slice(x, -1, rows, columns - rows); };
  const Tensor gq = given[0] + exact_matmul(right(a), transposed(right(given[1])));
  return concatenate({tall_qr_gradient(out[0], left(out[1]), gq, left(given[1])),
                      exact_matmul(out[0], right(given[1]))},
                     -1);
}

Tensor eigh_gradient(const Tensor& a, const Tensors& out, const Tensors& given) {
  const Tensor back = transposed(out[1]);
  const Tensor inner =
      identity_beside(a) * given[0] + inverse_gaps(out[0]) * exact_matmul(back, given[1]);
  return exact_matmul(exact_matmul(out[1], inner), back);
}

Tensors eig_gradient(const TapeEntry& call, const Wanted& /*wanted*/, const Tensors& given) {
  if (given[1].has_value()) {
    fail<NotImplementedError>("eig: only the eigenvalues have a gradient. Use eigh.");
  }
  const Tensor back = transposed(call.outputs[1]);
  return {solve_square(back, transposed(given[0]) * back)};
}

Tensors svd_gradient(const TapeEntry& call, const Wanted& /*wanted*/, const Tensors& given) {
  const Tensor& s = call.outputs[0];
  const Dim& rank = s.shape().back();
  const std::array sides = {slice(call.outputs[1], -1, 0, rank),
                            slice(call.outputs[2], -1, 0, rank)};
  Tensor total = given[0].has_value() ? exact_matmul(sides[0] * given[0], transposed(sides[1]))
                                      : zeros_like(call.inputs[0]);
  for (int side = 0; side < 2; ++side) {
    const Tensor& g = given[side + 1];
    if (!g.has_value()) continue;
    if (!decide(g.shape().back() == rank)) {
      fail<NotImplementedError>("svd: full matrices have no gradient. Pass full_matrices=False.");
    }
    const Tensor along = exact_matmul(transposed(sides[side]), g);
    const Tensor turned = inverse_gaps(square(s)) * (along - transposed(along)) * s;
    const Tensor across = divide_no_nan(g - exact_matmul(sides[side], along), s);
    const Tensor term =
        exact_matmul(exact_matmul(sides[side], turned) + across, transposed(sides[1 - side]));
    total = total + (side == 0 ? term : transposed(term));
  }
  return {total};
}

/// For each two of a row of values, the product of all the others.
Tensor products_without_two(const Tensor& values) {
  const Tensor is_zero = astype(values == 0, values.dtype());
  const Tensor nonzero = values + is_zero;
  const Tensor zeros_left = sum(is_zero, -1, keep_dims) - is_zero - transposed(is_zero);
  return where(zeros_left == 0, prod(nonzero, -1, keep_dims) / nonzero / transposed(nonzero), 0);
}

/// The derivative of the determinant, which a singular matrix has too. The factors have no gradient
/// there, so its own is that of a term which is linear in a step of zero.
Tensor cofactors(const Tensor& a) {
  const Tensors factors = factor_svd(stop_gradient(a), false);
  const Tensor& u = factors[1];
  const Tensor& v = factors[2];
  const Tensor on_diagonal = identity_beside(a) != 0;
  const Tensor others = prod(where(on_diagonal, 1, transposed(factors[0])), -2, keep_dims);
  const Tensor pairs = where(on_diagonal, 0, products_without_two(factors[0]));
  const Tensor step = exact_matmul(exact_matmul(transposed(u), a - stop_gradient(a)), v);
  const Tensor diagonal = sum(where(on_diagonal, step, 0), -2, keep_dims);
  const Tensor core =
      where(on_diagonal, others + sum(pairs * diagonal, -1, keep_dims), -pairs * transposed(step));
  const Tensor sign = determinants(exact_matmul(u, transposed(v)))[1];
  return sign * exact_matmul(exact_matmul(u, core), transposed(v));
}

}  // namespace

Tensor identity_beside(const Tensor& x) { return eye(rows_of(x), rows_of(x), 0, x.dtype()); }

Tensor solve_square(const Tensor& a, const Tensor& b) {
  const auto gradient = [](const TapeEntry& call, const Wanted& /*wanted*/, const Tensors& given) {
    const Tensor gb = solve_square(transposed(call.inputs[0]), given[0]);
    return Tensors{-exact_matmul(gb, transposed(call.outputs[0])), gb};
  };
  return call_on_matrices("solve", numerics::solve, {a, b}, like_last, gradient)[0];
}

Tensor solve_triangle(const Tensor& a, const Tensor& b, bool lower) {
  if (!lower) return flip(solve_triangle(flip(a, {-2, -1}), flip(b, -2), true), -2);
  const auto gradient = [](const TapeEntry& call, const Wanted& /*wanted*/, const Tensors& given) {
    const Tensor gb = solve_triangle(transposed(call.inputs[0]), given[0], false);
    return Tensors{-tril(exact_matmul(gb, transposed(call.outputs[0]))), gb};
  };
  return call_on_matrices("solve_triangular", numerics::solve_lower, {a, b}, like_last,
                          gradient)[0];
}

Tensors determinants(const Tensor& a) {
  const auto shapes = [](const Shape& /*first*/, const Shape& /*last*/) {
    return Shapes(3, {1, 1});
  };
  const auto gradient = [](const TapeEntry& call, const Wanted& /*wanted*/, const Tensors& given) {
    const Tensor& x = call.inputs[0];
    const Tensor& determinant = call.outputs[0];
    const auto inverse = [&] { return solve_square(transposed(x), identity_beside(x)); };
    Tensor total = given[2].has_value() ? given[2] * inverse() : zeros_like(x);
    if (!given[0].has_value()) return Tensors{total};
    const Tensors slopes = cond(
        any(determinant == 0), [&] { return Tensors{cofactors(x)}; },
        [&] { return Tensors{determinant * inverse()}; });
    return Tensors{total + given[0] * slopes[0]};
  };
  return call_on_matrices("det", numerics::determinants, {a}, shapes, gradient);
}

Tensor factor_cholesky(const Tensor& a) {
  return call_on_matrices("cholesky", numerics::cholesky, {a}, like_last,
                          rule_of_one(cholesky_gradient))[0];
}

Tensors factor_lu(const Tensor& a) {
  const auto shapes = [](const Shape& x, const Shape& /*last*/) {
    return Shapes{x, {1, min(x[0], x[1])}, {1, x[0]}};
  };
  return call_on_matrices("lu_factor", numerics::lu, {a}, shapes, rule_of_one(lu_gradient));
}

Tensors factor_qr(const Tensor& a, bool complete) {
  const auto shapes = [complete](const Shape& x, const Shape& /*last*/) {
    const Dim inner = complete ? x[0] : min(x[0], x[1]);
    return Shapes{{x[0], inner}, {inner, x[1]}};
  };
  return call_on_matrices(complete ? "complete_qr" : "qr", numerics::qr, {a}, shapes,
                          rule_of_one(qr_gradient));
}

Tensors factor_eigh(const Tensor& a) {
  return call_on_matrices("eigh", numerics::eigh, {a}, values_and_vectors,
                          rule_of_one(eigh_gradient));
}

Tensors factor_eig(const Tensor& a) {
  return call_on_matrices("eig", numerics::eig, {a}, values_and_vectors, eig_gradient);
}

Tensors factor_svd(const Tensor& a, bool complete) {
  const auto shapes = [complete](const Shape& x, const Shape& /*last*/) {
    const Dim rank = min(x[0], x[1]);
    return Shapes{{1, rank}, {x[0], complete ? x[0] : rank}, {x[1], complete ? x[1] : rank}};
  };
  return call_on_matrices(complete ? "complete_svd" : "svd", numerics::svd, {a}, shapes,
                          svd_gradient);
}

Tensor singular_values(const Tensor& a) {
  const auto shapes = [](const Shape& x, const Shape& /*last*/) {
    return Shapes{{1, min(x[0], x[1])}};
  };
  const auto gradient = [](const Tensor& x, const Tensors& /*out*/, const Tensors& given) {
    const Tensors factors = factor_svd(x, false);
    return exact_matmul(factors[1] * given[0], transposed(factors[2]));
  };
  return call_on_matrices("svdvals", numerics::svd, {a}, shapes, rule_of_one(gradient))[0];
}

}  // namespace plait::ops
