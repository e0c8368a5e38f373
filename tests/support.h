// What the C++ tests share: seeded data and comparisons of tensors.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "plait/plait.h"

namespace plait::testing {

class Random {
 public:
  explicit Random(unsigned seed) : engine_(seed) {}

  /// From `low` to `high`, both included.
  int between(int low, int high) { return std::uniform_int_distribution(low, high)(engine_); }
  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[between(0, static_cast<int>(choices.size()) - 1)];
  }

  Tensor uniform(const Ints& sizes, DType dtype = DType::Float32, double low = -1,
                 double high = 1) {
    std::vector<double> values(product(sizes));
    for (double& value : values) value = std::uniform_real_distribution(low, high)(engine_);
    return astype(Tensor::from(values, sizes), dtype);
  }

 private:
  std::mt19937 engine_;
};

/// Within `tolerance`, relative to the expected value or to `scale` if that is larger.
inline ::testing::AssertionResult close(const std::vector<double>& actual,
                                        const std::vector<double>& expected, double tolerance,
                                        double scale = 1) {
  if (actual.size() != expected.size()) return ::testing::AssertionFailure() << "the counts differ";
  for (size_t i = 0; i < actual.size(); ++i) {
    const double a = actual[i];
    const double e = expected[i];
    if (a == e || (std::isnan(a) && std::isnan(e)) ||
        (std::isfinite(e) && std::abs(a - e) <= tolerance * std::max(scale, std::abs(e)))) {
      continue;
    }
    return ::testing::AssertionFailure() << "element " << i << " is " << a << ", not " << e;
  }
  return ::testing::AssertionSuccess();
}

inline ::testing::AssertionResult close(const Tensor& actual, const Tensor& expected,
                                        double tolerance = 1e-5) {
  if (actual.dtype() != expected.dtype() || !identical(actual.shape(), expected.shape())) {
    return ::testing::AssertionFailure()
           << name_of(actual.dtype()) << to_string(actual.shape()) << " should be "
           << name_of(expected.dtype()) << to_string(expected.shape());
  }
  return close(actual.to_vector<double>(), expected.to_vector<double>(), tolerance);
}

/// The message of the `E` that `action` throws.
template <class E, class Action>
std::string message_of(const Action& action) {
  try {
    action();
  } catch (const E& error) {
    return error.what();
  }
  return "nothing was thrown";
}

inline int occurrences(const std::string& text, const std::string& word) {
  int count = 0;
  for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) ++count;
  return count;
}

using ::testing::ElementsAre;
using ::testing::HasSubstr;

}  // namespace plait::testing
