#include "core/sizes/size_scope.h"

#include <algorithm>
#include <cctype>

#include "core/fail.h"
#include "core/host.h"
#include "core/tracing_error.h"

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

Dim SizeScope::add_run_time_symbol(std::string name, std::optional<int64_t> usual,
                                   Interval bounds) {
  // Large enough to index and to pool, and most small numbers divide it.
  constexpr int64_t kStandIn = 720;
  if (!run_time_.empty()) name += std::to_string(run_time_.size());
  const Dim symbol = add_symbol(std::move(name), usual.value_or(kStandIn), bounds);
  // A stand-in would mislead in a message.
  if (!usual) symbols_.pop_back();
  return run_time_.emplace_back(RunTimeSymbol{symbol, usual.has_value()}).symbol;
}

std::vector<Guard> SizeScope::close(SymbolId run_time_symbol) {
  RunTimeSymbol& closed = *std::ranges::find(
      run_time_, run_time_symbol, [](const RunTimeSymbol& each) { return as_symbol(each.symbol); });
  closed.is_open = false;
  return std::move(closed.assumptions);
}

std::vector<SymbolId> SizeScope::run_time_symbols_in(const Dim& size) const {
  std::vector<SymbolId> found;
  for (const RunTimeSymbol& each : run_time_) {
    if (mentions(size, *as_symbol(each.symbol))) found.push_back(*as_symbol(each.symbol));
  }
  return found;
}

SizeScope::RunTimeSymbol* SizeScope::newest_run_time_symbol(const Dim& size) {
  for (auto each = run_time_.rbegin(); each != run_time_.rend(); ++each) {
    if (mentions(size, *as_symbol(each->symbol))) return &*each;
  }
  return nullptr;
}

bool SizeScope::lacks_usual_value(const Dim& size) const {
  return std::ranges::any_of(run_time_, [&](const RunTimeSymbol& each) {
    return !each.has_usual && mentions(size, *as_symbol(each.symbol));
  });
}

bool SizeScope::assume(const Condition& condition, RunTimeSymbol& newest) {
  if (!newest.is_open) {
    fail<TracingError>("whether {} is known only inside the block that computes that size.",
                       condition);
  }
  const bool is_guess = lacks_usual_value(condition.expression);
  bool outcome = seen_(condition);
  // An op asks whether a size is 0 or 1 to treat that apart, and any other equality it needs.
  if (is_guess && condition.relation != Relation::NonNegative && seen_(condition.expression) != 0) {
    const auto is_zero_at = [&](int64_t value) {
      const auto at = [&](SymbolId id) {
        return id == as_symbol(newest.symbol) ? std::optional<Dim>(value) : std::nullopt;
      };
      return substitute(condition.expression, at).constant() == 0;
    };
    outcome = (condition.relation == Relation::Zero) != (is_zero_at(0) || is_zero_at(1));
  }
  const Guard assumption{outcome ? condition : !condition, host().user_location()};
  newest.assumptions.push_back(assumption);
  if (is_guess) guesses_.push_back(assumption);
  learn(assumption.condition);
  return outcome;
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
  if (RunTimeSymbol* newest = newest_run_time_symbol(resolved.expression)) {
    return assume(resolved, *newest);
  }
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

int64_t SizeScope::specialize(const Dim& size) {
  if (lacks_usual_value(resolve(size))) {
    fail<TracingError>(
        "the size {} depends on a tensor's elements, so it is known only while the function runs.",
        resolve(size));
  }
  const int64_t value = seen_(resolve(size));
  decide(size == value);
  return value;
}

/// What was assumed of a run-time symbol is checked only if its block runs. So it must be decided
/// anew for the sizes that have taken that symbol's place.
void SizeScope::restate_facts() {
  std::vector<Condition> assumed;
  for (const Condition& fact : std::exchange(facts_, {})) {
    const Condition now{resolve(fact.expression), fact.relation};
    if (run_time_symbols_in(fact.expression) != run_time_symbols_in(now.expression)) {
      assumed.push_back(now);
    } else {
      narrow(facts_.emplace_back(now));
    }
  }
  for (const Condition& condition : assumed) {
    if (!decide(condition)) fail<TracingError>("a size computed at run time needs {}.", condition);
  }
}

void SizeScope::learn(const Condition& condition) {
  if (condition.relation == Relation::Zero && eliminate_symbol(condition.expression)) {
    restate_facts();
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
  // No other symbol may come to stand for one that has a value only later.
  const RunTimeSymbol* newest = newest_run_time_symbol(zero);
  for (auto term = terms.rbegin(); term != terms.rend(); ++term) {
    if (term->factors.size() != 1) continue;
    const Dim factor = first_factor(*term);
    const auto symbol = as_symbol(factor);
    const Dim rest = factor * term->coefficient - zero;
    if (!symbol || mentions(rest, *symbol)) continue;
    if (newest != nullptr && symbol != as_symbol(newest->symbol)) continue;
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
  return current_scope->specialize(size);
}

Dim resolve(const Dim& size) {
  return size.is_constant() || current_scope == nullptr ? size : current_scope->resolve(size);
}

}  // namespace plait
