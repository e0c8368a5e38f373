#include "ops/random/samplers.h"

#include <cmath>
#include <numbers>

#include "ops/reals.h"

namespace plait::ops {
namespace {

/// SplitMix64. The standard library's distributions would give other numbers on other platforms.
class Stream {
 public:
  explicit Stream(uint64_t seed) : state_(seed) {}

  /// In (0, 1).
  double uniform() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
    return (static_cast<double>((bits ^ (bits >> 31U)) >> 12U) + 0.5) * 0x1p-52;
  }

  /// Marsaglia and Tsang's method.
  double gamma(double alpha) {
    if (!std::isfinite(alpha)) return alpha;
    if (alpha < 1) return std::nan("");
    const double d = alpha - 1.0 / 3;
    for (;;) {
      const double radius = std::sqrt(-2 * std::log(uniform()));
      const double normal = radius * std::cos(2 * std::numbers::pi * uniform());
      const double v = std::pow(1 + normal / std::sqrt(9 * d), 3);
      if (v > 0 && std::log(uniform()) < normal * normal / 2 + d * (1 - v + std::log(v))) {
        return d * v;
      }
    }
  }

  /// The median of `count` uniform numbers has a beta distribution, and settles half of the trials.
  double binomial(double count, double probability) {
    const bool is_valid =
        count >= 0 && std::isfinite(count) && probability >= 0 && probability <= 1;
    if (!is_valid) return std::nan("");
    constexpr double kFew = 16;
    double successes = 0;
    for (count = std::floor(count); count > kFew;) {
      const double rank = std::ceil(count / 2);
      const double below = gamma(rank);
      const double middle = below / (below + gamma(count + 1 - rank));
      if (middle < probability) {
        successes += rank;
        count -= rank;
        probability = (probability - middle) / (1 - middle);
      } else {
        count = rank - 1;
        probability /= middle;
      }
    }
    for (int trial = 0; trial < count; ++trial) successes += uniform() < probability ? 1 : 0;
    return successes;
  }

 private:
  uint64_t state_;
};

}  // namespace

Tensor draw_gamma(const Tensor& seeds, const Tensor& alpha) {
  const auto visit = [](const Elements& at) {
    element<double>(at[2]) = Stream(element<uint64_t>(at[0])).gamma(element<double>(at[1]));
  };
  const auto slope = [](const Tensors& in, const Tensor& draw, int /*index*/) {
    return map_doubles("gamma_draw_slope", numerics::gamma_draw_slope, in[1], draw, nullptr);
  };
  return call_on_elements("gamma", "", {seeds, alpha}, DType::Float64, visit, rule_from(slope));
}

Tensor draw_binomial(const Tensor& seeds, const Tensor& count, const Tensor& probability) {
  const auto visit = [](const Elements& at) {
    element<double>(at[3]) =
        Stream(element<uint64_t>(at[0])).binomial(element<double>(at[1]), element<double>(at[2]));
  };
  const auto flat = [](const Tensors& /*in*/, const Tensor& /*out*/, int /*index*/) {
    return Tensor();
  };
  return call_on_elements("binomial", "", {seeds, count, probability}, DType::Float64, visit,
                          rule_from(flat));
}

}  // namespace plait::ops
