#include <array>
#include <bit>
#include <complex>
#include <numbers>
#include <unsupported/Eigen/FFT>
#include <vector>

#include "backends/cpu/numerics/numerics.h"

namespace plait::numerics {
namespace {

using Signal = std::vector<std::complex<double>>;

/// Eigen's time for each element grows with the prime factors of the length.
bool has_large_factor(int64_t length) {
  constexpr int64_t kLargestFastFactor = 64;
  for (int64_t factor = 2; factor <= kLargestFastFactor; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length > 1;
}

/// The transform of one length. With a large factor it is Bluestein's convolution with a chirp,
/// which may be padded to a power of two.
class Transform {
 public:
  explicit Transform(int64_t length) {
    if (length < 2 || !has_large_factor(length)) return;
    Signal filter(std::bit_ceil(static_cast<size_t>(2 * length)));
    // k² is kept modulo the chirp's period, so that the angle loses no digits.
    for (int64_t k = 0, square = 0; k < length; square = (square + 2 * k++ + 1) % (2 * length)) {
      const double turns = static_cast<double>(square) / static_cast<double>(length);
      chirp_.push_back(std::polar(1.0, -std::numbers::pi * turns));
      filter[k] = filter[(filter.size() - k) % filter.size()] = std::conj(chirp_[k]);
    }
    plan_.fwd(filter_spectrum_, filter);
  }

  void apply(Signal& signal) {
    if (signal.size() < 2) return;
    if (chirp_.empty()) {
      plan_.fwd(spectrum_, signal);
      signal.swap(spectrum_);
      return;
    }
    // Plain sums keep the first and the middle term of a real signal exactly real.
    std::array<std::complex<double>, 2> sums{};
    for (size_t k = 0; k < signal.size(); ++k) sums[k % 2] += signal[k];
    multiply(signal, chirp_);
    signal.resize(filter_spectrum_.size());
    plan_.fwd(spectrum_, signal);
    multiply(spectrum_, filter_spectrum_);
    plan_.inv(signal, spectrum_);
    signal.resize(chirp_.size());
    multiply(signal, chirp_);
    signal[0] = sums[0] + sums[1];
    if (signal.size() % 2 == 0) signal[signal.size() / 2] = sums[0] - sums[1];
  }

 private:
  static void multiply(Signal& signal, const Signal& factors) {
    for (size_t k = 0; k < signal.size(); ++k) signal[k] *= factors[k];
  }

  Eigen::FFT<double> plan_;
  Signal chirp_, filter_spectrum_, spectrum_;
};

}  // namespace

void fft(Operands operands) {
  const int64_t length = operands[0].columns;
  Transform transform(length);
  Signal signal(length);
  for (int64_t i = 0; i < operands[0].rows; ++i) {
    for (int64_t j = 0; j < length; ++j) signal[j] = {operands[0](i, j), operands[1](i, j)};
    transform.apply(signal);
    for (int64_t j = 0; j < length; ++j) {
      operands[2](i, j) = signal[j].real();
      operands[3](i, j) = signal[j].imag();
    }
  }
}

}  // namespace plait::numerics
