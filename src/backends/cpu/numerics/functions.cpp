#include <cmath>
#include <complex>
#include <unsupported/Eigen/FFT>
#include <unsupported/Eigen/SpecialFunctions>
#include <vector>

#include "backends/cpu/numerics/numerics.h"

namespace plait::numerics {

void fft(Operands operands) {
  const int64_t length = operands[0].columns;
  std::vector<std::complex<double>> signal(length);
  std::vector<std::complex<double>> spectrum(length);
  Eigen::FFT<double> plan;
  for (int64_t i = 0; i < operands[0].rows; ++i) {
    for (int64_t j = 0; j < length; ++j) signal[j] = {operands[0](i, j), operands[1](i, j)};
    if (length > 1) {
      plan.fwd(spectrum.data(), signal.data(), length);
    } else {
      spectrum = signal;
    }
    for (int64_t j = 0; j < length; ++j) {
      operands[2](i, j) = spectrum[j].real();
      operands[3](i, j) = spectrum[j].imag();
    }
  }
}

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
