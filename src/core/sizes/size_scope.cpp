#include "core/sizes/size_scope.h"

#include <algorithm>
#include <cctype>

#include "core/fail.h"
#include "core/host.h"

namespace plait {
namespace {

using Relation = Condition::Relation;

thread_local SizeScope* current_scope = nullptr;

Truth truth_within(Interval range, Relation relation) {
  if (relation == Relation::NonNegative) {
    if (range.low >= 0) return Truth::True;
    return range.high < 0 ? Truth::False : Truth::Unknown;
  }
  const bool zero = range.low == 0 && range.high == 0;
  if (!zero && range.low <= 0 && range.high >= 0) return Truth::Unknown;
  return zero == (relation == Relation::Zero) ? Truth::True : Truth::False;
}

Dim first_factor(const detail::Term& term) {
  return detail::from_terms({detail::Term{1, {term.factors.front()}}});
}

/// A factor of every term of a sum, if it has one.
std::optional<Dim> common_factor(const Dim& sum) {
  const auto& terms = sum.polynomial()->terms;
  if (terms.size() < 2) return {};
  for (const auto& atom : terms.front().factors) {
    const Dim factor = detail::from_terms({{1, {atom}}});
    if (divide_exactly(sum, factor)) return factor;
  }
  return {};
}

}  // namespace

SizeScope::SizeScope() : outer_(std::exchange(current_scope, this)) {}
SizeScope::~SizeScope() { current_scope = outer_; }
SizeScope* SizeScope::current() { return current_scope; }

Dim SizeScope::add_symbol(std::string name, int64_t seen, Interval bounds) {
  Dim symbol = make_symbol(std::move(name), bounds);
  seen_.set(*as_symbol(symbol), seen);
  return symbols_.emplace_back(std::move(symbol));
}

std::vector<Guard> SizeScope::release_guards_on(SymbolId symbol) {
  std::vector<Guard> released;
  for (Guard& guard : std::exchange(guards_, {})) {
    (mentions(guard.condition.expression, symbol) ? released : guards_).push_back(std::move(guard));
  }
  return released;
}

std::string SizeScope::explain(std::string_view message) const {
  const auto is_letter = [&](size_t at) {
    return at < message.size() &&
           (std::isalnum(static_cast<unsigned char>(message[at])) != 0 || message[at] == '_');
  };
  std::string text;
  for (const Dim& symbol : symbols_) {
    const std::string name = to_string(symbol);
    size_t at = message.find(name);
    while (at != std::string::npos && (is_letter(at - 1) || is_letter(at + name.size())))
      at = message.find(name, at + 1);
    if (at != std::string::npos && name != "None")
      text += fmt::format("{} {} is {}", text.empty() ? " Here" : ",", name, seen_(symbol));
  }
  return text.empty() ? text : text + ".";
}

Dim SizeScope::resolve(const Dim& size) const {
  if (replacements_.empty()) return size;
  return substitute(size, [&](SymbolId symbol) -> std::optional<Dim> {
    const auto found = replacements_.find(symbol);
    if (found == replacements_.end()) return std::nullopt;
    return resolve(found->second);
  });
}

Interval SizeScope::bounds(const Dim& size) const {
  return bounds_of(size, [&](SymbolId symbol, Interval declared) {
    const auto found = narrowed_.find(symbol);
    return found == narrowed_.end() ? declared : found->second;
  });
}

bool SizeScope::is_fact(const Condition& condition) const {
  return std::any_of(facts_.begin(), facts_.end(), [&](const Condition& fact) {
    if (condition.relation == Relation::NonNegative) {
      return fact.relation != Relation::NonZero &&
             bounds(condition.expression - fact.expression).low >= 0;
    }
    return fact.relation == condition.relation &&
           (identical(fact.expression, condition.expression) ||
            identical(fact.expression, -condition.expression));
  });
}

Truth SizeScope::prove(const Condition& condition) const {
  const Condition resolved{resolve(condition.expression), condition.relation};
  const Truth truth = truth_within(bounds(resolved.expression), resolved.relation);
  if (truth != Truth::Unknown) return truth;
  if (is_fact(resolved)) return Truth::True;
  return is_fact(!resolved) ? Truth::False : Truth::Unknown;
}

bool SizeScope::decide(const Condition& condition) {
  if (const Truth truth = prove(condition); truth != Truth::Unknown) return truth == Truth::True;
  if (sealed_) fail<InternalError>("the compiler has no proof of {}.", condition);
  const Condition resolved{resolve(condition.expression), condition.relation};
  const bool outcome = seen_(resolved);
  // batch*n == batch would leave two ways to write one size, where n == 1 leaves one.
  const bool is_zero =
      resolved.relation != Relation::NonNegative && seen_(resolved.expression) == 0;
  if (const auto factor = is_zero ? common_factor(resolved.expression) : std::nullopt) {
    const auto rest = divide_exactly(resolved.expression, *factor);
    if (rest && seen_(*rest) == 0) {
      decide(*rest == 0);
      if (prove(condition) != Truth::Unknown) return outcome;
    }
  }
  guards_.push_back({outcome ? resolved : !resolved, host().user_location()});
  learn(guards_.back().condition);
  return outcome;
}

void SizeScope::learn(const Condition& condition) {
  if (condition.relation == Relation::Zero && eliminate_symbol(condition.expression)) {
    for (Condition& fact : facts_) {
      fact.expression = resolve(fact.expression);
      narrow(fact);
    }
  } else {
    facts_.push_back(condition);
    narrow(condition);
    const auto& terms = condition.expression.polynomial()->terms;
    if (condition.relation == Relation::NonZero && terms.size() == 1) {
      for (const auto& atom : terms[0].factors) narrow(detail::from_terms({{1, {atom}}}) != 0);
    }
  }
}

/// Solves `zero == 0` for its newest symbol that allows it, so that equal sizes become identical.
bool SizeScope::eliminate_symbol(const Dim& zero) {
  const auto& terms = zero.polynomial()->terms;
  for (auto term = terms.rbegin(); term != terms.rend(); ++term) {
    if (term->factors.size() != 1) continue;
    const Dim factor = first_factor(*term);
    const auto symbol = as_symbol(factor);
    const Dim rest = factor * term->coefficient - zero;
    if (!symbol || mentions(rest, *symbol)) continue;
    if (const auto value = divide_exactly(rest, term->coefficient)) {
      // What was known of the symbol's sign must not be lost with it.
      if (const int64_t low = bounds(factor).low; low != Interval::kLowest)
        facts_.push_back(factor >= low);
      replacements_.emplace(*symbol, *value);
      return true;
    }
  }
  return false;
}

/// Tightens a symbol's bounds where `condition` compares it with a number.
void SizeScope::narrow(const Condition& condition) {
  if (condition.expression.is_constant()) return;
  const detail::Term& lead = condition.expression.polynomial()->terms.front();
  const Dim factor = first_factor(lead);
  const auto symbol = as_symbol(factor);
  const Dim rest = condition.expression - factor * lead.coefficient;
  if (!symbol || !rest.is_constant()) return;
  Interval range = bounds(factor);
  if (condition.relation == Relation::NonZero) {
    if (range.low != Interval::kLowest &&
        (rest + Dim(range.low) * lead.coefficient).constant() == 0)
      ++range.low;
  } else if (lead.coefficient > 0) {
    range.low = std::max(range.low, *ceil_div(-rest, lead.coefficient).constant());
  } else {
    range.high = std::min(range.high, *floor_div(rest, -Dim(lead.coefficient)).constant());
  }
  narrowed_[*symbol] = range;
}

Truth prove(const Condition& condition) {
  if (current_scope != nullptr && !condition.expression.is_constant()) {
    return current_scope->prove(condition);
  }
  return truth_within(bounds_of(condition.expression), condition.relation);
}

bool decide(const Condition& condition) {
  if (current_scope != nullptr && !condition.expression.is_constant()) {
    return current_scope->decide(condition);
  }
  const Truth truth = prove(condition);
  return truth == Truth::Unknown ? Bindings()(condition) : truth == Truth::True;
}

int64_t specialize(const Dim& size) {
  if (size.is_constant() || current_scope == nullptr) return Bindings()(size);
  const int64_t value = current_scope->seen()(size);
  decide(size == value);
  return value;
}

Dim resolve(const Dim& size) {
  return size.is_constant() || current_scope == nullptr ? size : current_scope->resolve(size);
}

}  // namespace plait
