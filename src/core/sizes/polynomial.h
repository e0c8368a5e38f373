// The representation of a symbolic Dim, and the operations that look inside one.
#pragma once

#include <functional>
#include <limits>
#include <utility>

#include "plait/dim.h"

namespace plait {

/// Inclusive bounds. The extremes of int64 stand for infinity.
struct Interval {
  static constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
  static constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();
  int64_t low = kLowest;
  int64_t high = kHighest;
};

using SymbolId = uint64_t;

namespace detail {

/// A factor that the polynomial does not look into.
struct Atom {
  enum class Kind : uint8_t { Symbol, FloorDiv, Mod, Min, Max };
  Kind kind = Kind::Symbol;
  Dim left;
  Dim right;
  // For symbols:
  SymbolId id = 0;
  std::string name;
  Interval bounds;
};

struct Term {
  int64_t coefficient = 0;
  /// Sorted; a power repeats its factor. The constant term has none.
  std::vector<std::shared_ptr<const Atom>> factors;
};

/// Terms are sorted, distinct and non-zero, and at least one has a factor. So equal polynomials
/// have equal representations.
struct Polynomial {
  std::vector<Term> terms;
};

/// Builds `kind(left, right)`, simplified.
Dim apply(Atom::Kind kind, const Dim& left, const Dim& right);

/// The terms of any Dim, constant or not.
std::vector<Term> terms_of(const Dim& size);
Dim from_terms(std::vector<Term> terms);

}  // namespace detail

/// A new symbol, distinct from all others whatever its name. By default it is a size: 0 or more.
Dim make_symbol(std::string name, Interval bounds = {0, Interval::kHighest});

/// The symbol that `size` is, if it is nothing else.
std::optional<SymbolId> as_symbol(const Dim& size);

bool mentions(const Dim& size, SymbolId symbol);
/// The symbols in `size`, each as often as it occurs.
Shape symbols_of(const Dim& size);

/// Replaces each symbol for which `replacement` returns a value.
Dim substitute(const Dim& size, const std::function<std::optional<Dim>(SymbolId)>& replacement);

/// Bounds on the value. `narrowed` may tighten a symbol's declared bounds.
Interval bounds_of(const Dim& size,
                   const std::function<Interval(SymbolId, Interval)>& narrowed = nullptr);

/// Values for symbols.
class Bindings {
 public:
  void set(SymbolId symbol, int64_t value);
  std::optional<int64_t> find(SymbolId symbol) const;
  bool operator==(const Bindings&) const = default;

  /// Throws `TypeError` if `size` has a symbol that is not bound.
  int64_t operator()(const Dim& size) const;
  Ints operator()(const Shape& shape) const;
  bool operator()(const Condition& condition) const;

 private:
  // A trace has a handful of symbols, so a linear search is the fastest.
  std::vector<std::pair<SymbolId, int64_t>> values_;
};

}  // namespace plait
