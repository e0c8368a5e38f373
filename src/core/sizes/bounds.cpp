// Interval arithmetic on Dims. It runs in long double, whose infinities need no special cases.
#include <algorithm>
#include <cmath>

#include "core/sizes/polynomial.h"

namespace plait {
namespace {

using detail::Atom;
using Narrowed = std::function<Interval(SymbolId, Interval)>;
using Real = long double;

constexpr Real kInfinity = std::numeric_limits<Real>::infinity();
/// Integers up to here are exact even where long double is only a double.
constexpr Real kExactLimit = 0x1p53L;

struct Span {
  Real low = -kInfinity;
  Real high = kInfinity;
};

/// Rounds outwards what may have lost precision.
Span widen(Real low, Real high) {
  return {low <= -kExactLimit ? -kInfinity : std::min(low, kExactLimit - 1),
          high >= kExactLimit ? kInfinity : std::max(high, 1 - kExactLimit)};
}

Span widen(Interval range) {
  return widen(static_cast<Real>(range.low), static_cast<Real>(range.high));
}

Span multiply(Span a, Span b) {
  const auto times = [](Real x, Real y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto [low, high] = std::minmax(
      {times(a.low, b.low), times(a.low, b.high), times(a.high, b.low), times(a.high, b.high)});
  return widen(low, high);
}

Span span_of(const Dim& size, const Narrowed& narrowed);

Span span_of(const Atom& atom, const Narrowed& narrowed) {
  if (atom.kind == Atom::Kind::Symbol) {
    return widen(narrowed ? narrowed(atom.id, atom.bounds) : atom.bounds);
  }
  const Span a = span_of(atom.left, narrowed);
  const Span b = span_of(atom.right, narrowed);
  if (atom.kind == Atom::Kind::Min) return {std::min(a.low, b.low), std::min(a.high, b.high)};
  if (atom.kind == Atom::Kind::Max) return {std::max(a.low, b.low), std::max(a.high, b.high)};
  // A division that has a value has no zero divisor.
  if (atom.kind == Atom::Kind::Mod) {
    return {std::min<Real>(b.low + 1, 0), std::max<Real>(b.high - 1, 0)};
  }
  if (b.low < 0) return {};
  const Real least = std::max<Real>(b.low, 1);
  const Real most = std::max<Real>(b.high, 1);
  const Real highest = a.high >= 0 ? a.high / least : std::min<Real>(a.high / most, -1);
  return {std::floor(a.low / (a.low < 0 ? least : most)), std::floor(highest)};
}

Span span_of(const Dim& size, const Narrowed& narrowed) {
  if (const auto value = size.constant()) return widen({*value, *value});
  Span sum{0, 0};
  for (const detail::Term& term : size.polynomial()->terms) {
    Span value = widen({term.coefficient, term.coefficient});
    for (const auto& atom : term.factors) value = multiply(value, span_of(*atom, narrowed));
    sum = widen(sum.low + value.low, sum.high + value.high);
  }
  return sum;
}

}  // namespace

Interval bounds_of(const Dim& size, const Narrowed& narrowed) {
  if (const auto value = size.constant()) return {*value, *value};
  const Span span = span_of(size, narrowed);
  return {std::isinf(span.low) ? Interval::kLowest : static_cast<int64_t>(span.low),
          std::isinf(span.high) ? Interval::kHighest : static_cast<int64_t>(span.high)};
}

}  // namespace plait
