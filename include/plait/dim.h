// Sizes that may be symbolic, and the three ways to ask about them: a proof, a guard or an error.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "plait/ints.h"

namespace plait {

namespace detail {
struct Polynomial;
}

/// An integer polynomial over symbols, with opaque floordiv, mod, min and max factors.
/// Arithmetic follows Python's integers and throws `OverflowError` beyond 64 bits.
class Dim {
 public:
  Dim() = default;
  template <std::integral T>
  Dim(T value) : constant_(static_cast<int64_t>(value)) {}  // NOLINT(google-explicit-constructor)
  explicit Dim(std::shared_ptr<const detail::Polynomial> polynomial)
      : polynomial_(std::move(polynomial)) {}

  bool is_constant() const { return !polynomial_; }
  /// The value, if this is a plain number. Adds no guard.
  std::optional<int64_t> constant() const {
    return is_constant() ? std::optional(constant_) : std::nullopt;
  }
  const detail::Polynomial* polynomial() const { return polynomial_.get(); }

 private:
  int64_t constant_ = 0;
  std::shared_ptr<const detail::Polynomial> polynomial_;
};

Dim operator+(const Dim& a, const Dim& b);
Dim operator-(const Dim& a, const Dim& b);
Dim operator-(const Dim& a);
Dim operator*(const Dim& a, const Dim& b);
Dim floor_div(const Dim& a, const Dim& b);
Dim ceil_div(const Dim& a, const Dim& b);
Dim mod(const Dim& a, const Dim& b);
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);

/// `a / b` where the polynomials divide with no remainder.
std::optional<Dim> divide_exactly(const Dim& a, const Dim& b);

/// Whether the two are the same expression. False does not mean that their values differ.
bool identical(const Dim& a, const Dim& b);

/// A statement about sizes. It has no conversion to bool: use `prove`, `proven` or `decide`.
struct Condition {
  enum class Relation : uint8_t { Zero, NonZero, NonNegative };
  Dim expression;
  Relation relation = Relation::Zero;
};

Condition operator==(const Dim& a, const Dim& b);
Condition operator!=(const Dim& a, const Dim& b);
Condition operator<(const Dim& a, const Dim& b);
Condition operator<=(const Dim& a, const Dim& b);
Condition operator>(const Dim& a, const Dim& b);
Condition operator>=(const Dim& a, const Dim& b);
Condition operator!(const Condition& condition);

enum class Truth : uint8_t { False, True, Unknown };

/// What follows from the symbols' bounds and the guards of the trace under way. Adds no guard.
Truth prove(const Condition& condition);
inline bool proven(const Condition& condition) { return prove(condition) == Truth::True; }

/// The outcome for the sizes being traced. If it has no proof, the trace is guarded on it.
bool decide(const Condition& condition);

/// The value for the sizes being traced, under a guard that it stays the same.
int64_t specialize(const Dim& size);

/// `size` with the equalities that the trace under way has guarded applied to it.
Dim resolve(const Dim& size);

using Shape = std::vector<Dim>;

Dim product(const Shape& shape);
bool identical(const Shape& a, const Shape& b);
Shape to_shape(const Ints& sizes);

std::string to_string(const Dim& size);
std::string to_string(const Shape& shape);
std::string to_string(const Condition& condition);

}  // namespace plait
