#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/LU>
#include <Eigen/QR>
#include <Eigen/SVD>
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "backends/cpu/numerics/numerics.h"
#include "plait/errors.h"

namespace plait::numerics {
namespace {

using Dense = Eigen::MatrixXd;

Dense load(const Matrix& from) {
  Dense to(from.rows, from.columns);
  for (int64_t j = 0; j < from.columns; ++j) {
    for (int64_t i = 0; i < from.rows; ++i) to(i, j) = from(i, j);
  }
  return to;
}

template <class Element>
void store(const Matrix& to, const Element& element) {
  for (int64_t i = 0; i < to.rows; ++i) {
    for (int64_t j = 0; j < to.columns; ++j) to(i, j) = element(i, j);
  }
}

template <class Vector>
void store_row(const Matrix& to, const Vector& from) {
  std::copy_n(from.data(), to.columns, to.data);
}

/// Eigen's iterations take neither an empty matrix nor one that is not finite. The results are then
/// identities or NaN.
bool is_degenerate(const Dense& a, Operands results) {
  if (a.size() > 0 && a.allFinite()) return false;
  for (const Matrix& result : results) {
    store(result, [&](int64_t i, int64_t j) {
      return a.size() > 0 ? std::numeric_limits<double>::quiet_NaN() : static_cast<double>(i == j);
    });
  }
  return true;
}

}  // namespace

void cholesky(Operands operands) {
  const Eigen::LLT<Dense> factors(load(operands[0]));
  if (factors.info() != Eigen::Success) {
    throw ValueError("cholesky: the matrix is not positive definite.");
  }
  store(operands[1], [&](int64_t i, int64_t j) { return j > i ? 0 : factors.matrixLLT()(i, j); });
}

void solve(Operands operands) {
  if (operands[1].rows == 0 || operands[1].columns == 0) return;
  const Dense x = Eigen::PartialPivLU<Dense>(load(operands[0])).solve(load(operands[1]));
  store(operands[2], x);
}

void solve_lower(Operands operands) {
  const Dense a = load(operands[0]);
  Dense x = load(operands[1]);
  if (x.size() > 0) a.triangularView<Eigen::Lower>().solveInPlace(x);
  store(operands[2], x);
}

void determinants(Operands operands) {
  double& value = operands[1](0, 0) = 1;
  double& sign = operands[2](0, 0) = 1;
  double& logarithm = operands[3](0, 0) = 0;
  if (operands[0].rows == 0) return;
  const Eigen::PartialPivLU<Dense> factors(load(operands[0]));
  value = sign = static_cast<double>(factors.permutationP().determinant());
  for (int64_t i = 0; i < factors.rows(); ++i) {
    const double pivot = factors.matrixLU()(i, i);
    value *= pivot;
    sign *= pivot > 0 ? 1 : pivot < 0 ? -1 : std::abs(pivot);
    logarithm += std::log(std::abs(pivot));
  }
}

// Eigen's own takes only square matrices, and does not tell its swaps.
void lu(Operands operands) {
  const Matrix& a = operands[1];
  store(a, operands[0]);
  std::vector<int64_t> source(a.rows);
  std::iota(source.begin(), source.end(), 0);
  for (int64_t k = 0; k < std::min(a.rows, a.columns); ++k) {
    int64_t pivot = k;
    for (int64_t i = k + 1; i < a.rows; ++i) {
      if (std::abs(a(i, k)) > std::abs(a(pivot, k))) pivot = i;
    }
    operands[2](0, k) = static_cast<double>(pivot);
    std::swap(source[k], source[pivot]);
    for (int64_t j = 0; j < a.columns; ++j) std::swap(a(k, j), a(pivot, j));
    if (a(k, k) == 0) continue;
    for (int64_t i = k + 1; i < a.rows; ++i) {
      const double factor = a(i, k) /= a(k, k);
      for (int64_t j = k + 1; j < a.columns; ++j) a(i, j) -= factor * a(k, j);
    }
  }
  for (int64_t i = 0; i < a.rows; ++i) operands[3](0, source[i]) = static_cast<double>(i);
}

void qr(Operands operands) {
  const Dense a = load(operands[0]);
  if (is_degenerate(a, operands.subspan(1))) return;
  const Eigen::HouseholderQR<Dense> factors(a);
  Dense q = Dense::Identity(operands[1].rows, operands[1].columns);
  factors.householderQ().applyThisOnTheLeft(q);
  store(operands[1], q);
  store(operands[2], [&](int64_t i, int64_t j) { return i > j ? 0 : factors.matrixQR()(i, j); });
}

void eigh(Operands operands) {
  const Dense a = load(operands[0]);
  if (is_degenerate(a, operands.subspan(1))) return;
  const Eigen::SelfAdjointEigenSolver<Dense> solver(a);
  if (solver.info() != Eigen::Success) throw ValueError("eigh: the iteration did not converge.");
  store_row(operands[1], solver.eigenvalues());
  store(operands[2], solver.eigenvectors());
}

void eig(Operands operands) {
  const Dense a = load(operands[0]);
  if (is_degenerate(a, operands.subspan(1))) return;
  // Rounding could split a repeated eigenvalue of a symmetric matrix into a complex pair.
  if (a == a.transpose()) return eigh(operands);
  const Eigen::EigenSolver<Dense> solver(a);
  if (solver.info() != Eigen::Success) throw ValueError("eig: the iteration did not converge.");
  const Dense& vectors = solver.pseudoEigenvectors();
  for (int64_t j = 0; j < a.cols(); ++j) {
    if (solver.eigenvalues()[j].imag() != 0) {
      throw NotImplementedError("eig: an eigenvalue is complex, and plait has no complex dtype.");
    }
    operands[1](0, j) = solver.eigenvalues()[j].real();
    const double length = vectors.col(j).norm();
    for (int64_t i = 0; i < a.rows(); ++i) operands[2](i, j) = vectors(i, j) / length;
  }
}

void svd(Operands operands) {
  const Dense a = load(operands[0]);
  if (is_degenerate(a, operands.subspan(1))) return;
  unsigned int wanted = 0;
  if (operands.size() > 2) {
    wanted |= operands[2].columns == a.rows() ? Eigen::ComputeFullU : Eigen::ComputeThinU;
    wanted |= operands[3].columns == a.cols() ? Eigen::ComputeFullV : Eigen::ComputeThinV;
  }
  const Eigen::JacobiSVD<Dense, Eigen::HouseholderQRPreconditioner> factors(a, wanted);
  store_row(operands[1], factors.singularValues());
  if (wanted == 0) return;
  store(operands[2], factors.matrixU());
  store(operands[3], factors.matrixV());
}

}  // namespace plait::numerics
