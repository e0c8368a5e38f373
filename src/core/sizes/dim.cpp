// Dim arithmetic: every result is brought to the canonical form that polynomial.h describes.
#include "plait/dim.h"

#include <algorithm>
#include <atomic>
#include <compare>

#include "core/fail.h"
#include "core/sizes/polynomial.h"

namespace plait {

using detail::Atom;
using detail::from_terms;
using detail::Term;
using detail::terms_of;

namespace {

using AtomPtr = std::shared_ptr<const Atom>;

std::strong_ordering order(const Dim& a, const Dim& b);

std::strong_ordering order(const AtomPtr& a, const AtomPtr& b) {
  if (a == b) return std::strong_ordering::equal;
  if (a->kind != b->kind) return a->kind <=> b->kind;
  if (a->kind == Atom::Kind::Symbol) return a->id <=> b->id;
  const auto left = order(a->left, b->left);
  return std::is_neq(left) ? left : order(a->right, b->right);
}

bool precedes(const AtomPtr& a, const AtomPtr& b) { return std::is_lt(order(a, b)); }

/// Higher degrees first, which puts the constant term last.
std::strong_ordering order_factors(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return b.factors.size() <=> a.factors.size();
  for (size_t i = 0; i < a.factors.size(); ++i) {
    if (const auto result = order(a.factors[i], b.factors[i]); std::is_neq(result)) return result;
  }
  return std::strong_ordering::equal;
}

std::strong_ordering order(const Dim& a, const Dim& b) {
  if (a.is_constant() || b.is_constant()) return a.constant() <=> b.constant();
  if (a.polynomial() == b.polynomial()) return std::strong_ordering::equal;
  const auto& left = a.polynomial()->terms;
  const auto& right = b.polynomial()->terms;
  if (left.size() != right.size()) return left.size() <=> right.size();
  for (size_t i = 0; i < left.size(); ++i) {
    if (const auto result = order_factors(left[i], right[i]); std::is_neq(result)) return result;
    if (left[i].coefficient != right[i].coefficient) {
      return left[i].coefficient <=> right[i].coefficient;
    }
  }
  return std::strong_ordering::equal;
}

Dim from_atom(Atom atom) {
  return from_terms({Term{1, {std::make_shared<const Atom>(std::move(atom))}}});
}

Dim opaque(Atom::Kind kind, const Dim& left, const Dim& right) {
  Atom atom;
  atom.kind = kind;
  atom.left = left;
  atom.right = right;
  return from_atom(std::move(atom));
}

struct Division {
  Dim quotient;
  Dim remainder;
};

/// Splits `a` into `quotient * b + remainder`, moving over all that `b` is known to divide.
Division divide(const Dim& a, const Dim& b) {
  const auto divisor = b.constant();
  if (!divisor) {
    const Interval range = bounds_of(b);
    const auto quotient = range.low > 0 || range.high < 0 ? divide_exactly(a, b) : std::nullopt;
    return quotient ? Division{*quotient, 0} : Division{0, a};
  }
  if (*divisor == 0) fail<ZeroDivisionError>("cannot divide {} by zero.", a);
  if (*divisor == -1) return {-a, 0};
  if (const auto value = a.constant()) {
    const int64_t rest = *value % *divisor;
    const bool opposed = rest != 0 && (rest < 0) != (*divisor < 0);
    return {*value / *divisor - (opposed ? 1 : 0), opposed ? rest + *divisor : rest};
  }
  std::vector<Term> whole;
  std::vector<Term> rest;
  for (Term& term : terms_of(a)) {
    if (term.factors.empty()) {
      const Division parts = divide(term.coefficient, b);
      whole.push_back({*parts.quotient.constant(), {}});
      rest.push_back({*parts.remainder.constant(), {}});
    } else if (term.coefficient % *divisor == 0) {
      whole.push_back({term.coefficient / *divisor, std::move(term.factors)});
    } else {
      rest.push_back(std::move(term));
    }
  }
  return {from_terms(std::move(whole)), from_terms(std::move(rest))};
}

/// Whether `remainder` is already what Python's `remainder % divisor` gives.
bool is_reduced(const Dim& remainder, const Dim& divisor) {
  if (remainder.is_constant() && divisor.is_constant()) return true;
  return bounds_of(remainder).low >= 0 && bounds_of(divisor - remainder).low > 0;
}

Dim extreme(Atom::Kind kind, const Dim& a, const Dim& b) {
  const bool wants_least = kind == Atom::Kind::Min;
  if (a.is_constant() && b.is_constant()) return std::is_lt(order(a, b)) == wants_least ? a : b;
  const Interval gap = bounds_of(a - b);
  if (gap.high <= 0) return wants_least ? a : b;
  if (gap.low >= 0) return wants_least ? b : a;
  return std::is_lt(order(a, b)) ? opaque(kind, a, b) : opaque(kind, b, a);
}

}  // namespace

std::vector<Term> detail::terms_of(const Dim& size) {
  if (const auto value = size.constant()) return {Term{*value, {}}};
  return size.polynomial()->terms;
}

Dim detail::from_terms(std::vector<Term> terms) {
  std::sort(terms.begin(), terms.end(),
            [](const Term& a, const Term& b) { return std::is_lt(order_factors(a, b)); });
  std::vector<Term> merged;
  for (Term& term : terms) {
    if (!merged.empty() && std::is_eq(order_factors(merged.back(), term))) {
      merged.back().coefficient = checked_add(merged.back().coefficient, term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  if (merged.empty()) return 0;
  if (merged.front().factors.empty()) return merged.front().coefficient;
  return Dim(std::make_shared<const Polynomial>(Polynomial{std::move(merged)}));
}

Dim detail::apply(Atom::Kind kind, const Dim& left, const Dim& right) {
  if (kind == Atom::Kind::FloorDiv) return floor_div(left, right);
  if (kind == Atom::Kind::Mod) return mod(left, right);
  return extreme(kind, left, right);
}

Dim make_symbol(std::string name, Interval bounds) {
  static std::atomic<SymbolId> next_id = 1;
  Atom atom;
  atom.id = next_id++;
  atom.name = std::move(name);
  atom.bounds = bounds;
  return from_atom(std::move(atom));
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return checked_add(*a.constant(), *b.constant());
  std::vector<Term> terms = terms_of(a);
  for (Term& term : terms_of(b)) terms.push_back(std::move(term));
  return from_terms(std::move(terms));
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return checked_multiply(*a.constant(), *b.constant());
  if (a.constant() == 1) return b;
  if (b.constant() == 1) return a;
  std::vector<Term> terms;
  const std::vector<Term> right_terms = terms_of(b);
  for (const Term& left : terms_of(a)) {
    for (const Term& right : right_terms) {
      Term& term =
          terms.emplace_back(Term{checked_multiply(left.coefficient, right.coefficient), {}});
      std::merge(left.factors.begin(), left.factors.end(), right.factors.begin(),
                 right.factors.end(), std::back_inserter(term.factors), precedes);
    }
  }
  return from_terms(std::move(terms));
}

Dim operator-(const Dim& a) { return a * -1; }

Dim operator-(const Dim& a, const Dim& b) {
  int64_t difference = 0;
  if (a.is_constant() && b.is_constant() &&
      !__builtin_sub_overflow(*a.constant(), *b.constant(), &difference)) {
    return difference;
  }
  return identical(a, b) ? Dim(0) : a + -b;
}

Dim floor_div(const Dim& a, const Dim& b) {
  const auto [quotient, remainder] = divide(a, b);
  return is_reduced(remainder, b) ? quotient
                                  : quotient + opaque(Atom::Kind::FloorDiv, remainder, b);
}

Dim ceil_div(const Dim& a, const Dim& b) {
  return bounds_of(b).low > 0 ? floor_div(a + (b - 1), b) : -floor_div(-a, b);
}

Dim mod(const Dim& a, const Dim& b) {
  const Dim remainder = divide(a, b).remainder;
  return is_reduced(remainder, b) ? remainder : opaque(Atom::Kind::Mod, remainder, b);
}

Dim min(const Dim& a, const Dim& b) { return extreme(Atom::Kind::Min, a, b); }
Dim max(const Dim& a, const Dim& b) { return extreme(Atom::Kind::Max, a, b); }

std::optional<Dim> divide_exactly(const Dim& a, const Dim& b) {
  const Term lead = terms_of(b).front();
  if (lead.coefficient == 0) return std::nullopt;
  if (b.constant() == -1) return -a;
  // Long division: each round cancels the leading term, so what is left falls in the term order.
  Dim quotient = 0;
  for (Dim rest = a; rest.constant() != 0;) {
    const Term top = terms_of(rest).front();
    if (mod(top.coefficient, lead.coefficient).constant() != 0 ||
        !std::includes(top.factors.begin(), top.factors.end(), lead.factors.begin(),
                       lead.factors.end(), precedes)) {
      return std::nullopt;
    }
    Term step{*floor_div(top.coefficient, lead.coefficient).constant(), {}};
    std::set_difference(top.factors.begin(), top.factors.end(), lead.factors.begin(),
                        lead.factors.end(), std::back_inserter(step.factors), precedes);
    const Dim part = from_terms({std::move(step)});
    quotient = quotient + part;
    rest = rest - part * b;
  }
  return quotient;
}

bool identical(const Dim& a, const Dim& b) { return std::is_eq(order(a, b)); }

Condition operator==(const Dim& a, const Dim& b) { return {a - b, Condition::Relation::Zero}; }
Condition operator!=(const Dim& a, const Dim& b) { return {a - b, Condition::Relation::NonZero}; }
Condition operator>=(const Dim& a, const Dim& b) {
  return {a - b, Condition::Relation::NonNegative};
}
Condition operator<=(const Dim& a, const Dim& b) { return b >= a; }
Condition operator<(const Dim& a, const Dim& b) { return !(a >= b); }
Condition operator>(const Dim& a, const Dim& b) { return b < a; }

Condition operator!(const Condition& condition) {
  using enum Condition::Relation;
  if (condition.relation == NonNegative) return {-1 - condition.expression, NonNegative};
  return {condition.expression, condition.relation == Zero ? NonZero : Zero};
}

Dim product(const Shape& shape) {
  Dim result = 1;
  for (const Dim& size : shape) result = result * size;
  return result;
}

bool identical(const Shape& a, const Shape& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](const Dim& x, const Dim& y) { return identical(x, y); });
}

Shape to_shape(const Ints& sizes) { return {sizes.begin(), sizes.end()}; }

}  // namespace plait
