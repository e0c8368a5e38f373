#include <cmath>
#include <unsupported/Eigen/SpecialFunctions>

#include "backends/cpu/numerics/numerics.h"

namespace plait::numerics {

// Unlike `std::lgamma`, this writes to no global.
double log_gamma(double x) { return Eigen::numext::lgamma(x); }
double polygamma(double n, double x) { return Eigen::numext::polygamma(n, x); }

double gammainc(double a, double x) {
  if (a == 0 && x >= 0) return x > 0 ? 1 : std::nan("");
  return a > 0 && x == HUGE_VAL ? 1 : Eigen::numext::igamma(a, x);
}

double gammainc_slope(double a, double x) { return Eigen::numext::igamma_der_a(a, x); }

double gamma_draw_slope(double alpha, double draw) {
  return Eigen::numext::gamma_sample_der_alpha(alpha, draw);
}

double bessel_i0(double x) { return Eigen::numext::bessel_i0(x); }
double bessel_i1(double x) { return Eigen::numext::bessel_i1(x); }

}  // namespace plait::numerics
