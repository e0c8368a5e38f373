// Walks over a Dim: substitution, evaluation and printing.
#include "core/sizes/polynomial.h"

#include <algorithm>

#include "core/fail.h"

namespace plait {

using detail::Atom;
using detail::Term;

namespace {

std::string to_string(const Atom& atom) {
  const auto operand = [](const Dim& size) {
    return size.is_constant() || as_symbol(size) ? to_string(size) : fmt::format("({})", size);
  };
  switch (atom.kind) {
    case Atom::Kind::FloorDiv:
      return fmt::format("({}//{})", operand(atom.left), operand(atom.right));
    case Atom::Kind::Mod: return fmt::format("({}%{})", operand(atom.left), operand(atom.right));
    case Atom::Kind::Min: return fmt::format("min({}, {})", atom.left, atom.right);
    case Atom::Kind::Max: return fmt::format("max({}, {})", atom.left, atom.right);
    default: return atom.name;
  }
}

}  // namespace

std::optional<SymbolId> as_symbol(const Dim& size) {
  if (size.is_constant() || size.polynomial()->terms.size() != 1) return std::nullopt;
  const Term& term = size.polynomial()->terms.front();
  if (term.coefficient != 1 || term.factors.size() != 1) return std::nullopt;
  const Atom& atom = *term.factors.front();
  return atom.kind == Atom::Kind::Symbol ? std::optional(atom.id) : std::nullopt;
}

bool mentions(const Dim& size, SymbolId symbol) {
  if (size.is_constant()) return false;
  for (const Term& term : size.polynomial()->terms) {
    for (const auto& atom : term.factors) {
      if (atom->id == symbol || mentions(atom->left, symbol) || mentions(atom->right, symbol)) {
        return true;
      }
    }
  }
  return false;
}

Shape symbols_of(const Dim& size) {
  Shape symbols;
  if (size.is_constant()) return symbols;
  for (const Term& term : size.polynomial()->terms) {
    for (const auto& atom : term.factors) {
      if (atom->kind == Atom::Kind::Symbol) symbols.push_back(detail::from_terms({{1, {atom}}}));
      for (const Dim& part : {atom->left, atom->right}) {
        std::ranges::copy(symbols_of(part), std::back_inserter(symbols));
      }
    }
  }
  return symbols;
}

Dim substitute(const Dim& size, const std::function<std::optional<Dim>(SymbolId)>& replacement) {
  if (size.is_constant()) return size;
  if (const auto symbol = as_symbol(size)) return replacement(*symbol).value_or(size);
  Dim sum = 0;
  for (const Term& term : size.polynomial()->terms) {
    Dim value = term.coefficient;
    for (const auto& atom : term.factors) {
      value = value * (atom->kind == Atom::Kind::Symbol
                           ? substitute(detail::from_terms({Term{1, {atom}}}), replacement)
                           : detail::apply(atom->kind, substitute(atom->left, replacement),
                                           substitute(atom->right, replacement)));
    }
    sum = sum + value;
  }
  return sum;
}

void Bindings::set(SymbolId symbol, int64_t value) {
  for (auto& [id, stored] : values_) {
    if (id == symbol) {
      stored = value;
      return;
    }
  }
  values_.emplace_back(symbol, value);
}

std::optional<int64_t> Bindings::find(SymbolId symbol) const {
  for (const auto& [id, value] : values_) {
    if (id == symbol) return value;
  }
  return std::nullopt;
}

int64_t Bindings::operator()(const Dim& size) const {
  if (const auto value = size.constant()) return *value;
  int64_t sum = 0;
  for (const Term& term : size.polynomial()->terms) {
    int64_t value = term.coefficient;
    for (const auto& atom : term.factors) {
      const auto factor =
          atom->kind == Atom::Kind::Symbol
              ? find(atom->id)
              : detail::apply(atom->kind, (*this)(atom->left), (*this)(atom->right)).constant();
      if (!factor) {
        fail<TypeError>("the size {} has no value outside the function it was traced in.", size);
      }
      value = checked_multiply(value, *factor);
    }
    sum = checked_add(sum, value);
  }
  return sum;
}

Ints Bindings::operator()(const Shape& shape) const {
  Ints sizes;
  for (const Dim& size : shape) sizes.push_back((*this)(size));
  return sizes;
}

bool Bindings::operator()(const Condition& condition) const {
  const int64_t value = (*this)(condition.expression);
  switch (condition.relation) {
    case Condition::Relation::Zero: return value == 0;
    case Condition::Relation::NonZero: return value != 0;
    default: return value >= 0;
  }
}

std::string to_string(const Dim& size) {
  std::string text;
  for (const Term& term : detail::terms_of(size)) {
    std::string body = std::to_string(term.coefficient);
    const bool negative = term.coefficient < 0;
    if (negative) body.erase(0, 1);
    if (body == "1" && !term.factors.empty()) body.clear();
    for (const auto& atom : term.factors)
      body += fmt::format("{}{}", body.empty() ? "" : "*", to_string(*atom));
    if (!text.empty()) {
      text += negative ? " - " : " + ";
    } else if (negative) {
      text += '-';
    }
    text += body;
  }
  return text;
}

std::string to_string(const Shape& shape) {
  std::string text;
  for (const Dim& size : shape) text += fmt::format("{}{}", text.empty() ? "" : ", ", size);
  return fmt::format("({}{})", text, shape.size() == 1 ? "," : "");
}

std::string to_string(const Condition& condition) {
  std::vector<Term> positive = detail::terms_of(condition.expression);
  std::erase_if(positive, [](const Term& term) { return term.coefficient < 0; });
  const Dim left = detail::from_terms(std::move(positive));
  constexpr const char* kSigns[] = {"==", "!=", ">="};
  return fmt::format("{} {} {}", left, kSigns[static_cast<int>(condition.relation)],
                     left - condition.expression);
}

}  // namespace plait
