// What a trace knows about its symbols: their values in this call, and the guards it relies on.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "core/sizes/polynomial.h"

namespace plait {

/// A condition that must hold for a trace to be reused.
struct Guard {
  Condition condition;
  /// The user's "file:line" that needed it, if the host can tell.
  std::string location;
};

/// While one lives, `prove`, `decide` and `specialize` on this thread consult it.
class SizeScope {
 public:
  SizeScope();
  ~SizeScope();
  SizeScope(const SizeScope&) = delete;
  SizeScope& operator=(const SizeScope&) = delete;

  static SizeScope* current();
  /// Differs from that of every other scope, past or present.
  SymbolId id() const { return id_; }

  /// A new size whose value in the call being traced is `seen`.
  Dim add_symbol(std::string name, int64_t seen, Interval bounds = {0, Interval::kHighest});
  /// The symbols' values in the call being traced. They may guide a schedule, never a result.
  const Bindings& seen() const { return seen_; }
  const std::vector<Guard>& guards() const { return guards_; }

  /// A size that has a value only while the program runs. Conditions on it are decided as for its
  /// `usual` value; without one, as ops most often need them. Either way they are assumptions,
  /// which `close` hands over to be checked.
  Dim add_run_time_symbol(std::string name, std::optional<int64_t> usual, Interval bounds);
  /// Gives the assumptions on it, and refuses any more.
  std::vector<Guard> close(SymbolId run_time_symbol);
  std::vector<SymbolId> run_time_symbols_in(const Dim& size) const;
  bool has_run_time_symbols() const { return !run_time_.empty(); }
  /// The assumptions that no usual value supports.
  const std::vector<Guard>& guesses() const { return guesses_; }

  /// " Here batch is 3.", for the symbols that `message` names; "" if it names none.
  std::string explain(std::string_view message) const;

  /// From here on a new guard is a bug: the passes of the compiler may only use proofs.
  void seal() { sealed_ = true; }
  bool is_sealed() const { return sealed_; }

  Dim resolve(const Dim& size) const;
  Truth prove(const Condition& condition) const;
  bool decide(const Condition& condition);
  int64_t specialize(const Dim& size);

 private:
  struct RunTimeSymbol {
    Dim symbol;
    bool has_usual = false;
    bool is_open = true;
    std::vector<Guard> assumptions;
  };

  RunTimeSymbol* newest_run_time_symbol(const Dim& size);
  bool lacks_usual_value(const Dim& size) const;
  bool assume(const Condition& condition, RunTimeSymbol& newest);
  bool is_fact(const Condition& condition) const;
  Interval bounds(const Dim& size) const;
  void learn(const Condition& condition);
  bool eliminate_symbol(const Dim& zero);
  void restate_facts();
  void narrow(const Condition& condition);

  SizeScope* outer_;
  SymbolId id_ = *as_symbol(make_symbol("scope"));
  Bindings seen_;
  std::vector<Dim> symbols_;
  std::vector<Guard> guards_;
  /// The guards' conditions, kept in terms of the symbols that remain.
  std::vector<Condition> facts_;
  std::unordered_map<SymbolId, Dim> replacements_;
  std::unordered_map<SymbolId, Interval> narrowed_;
  std::vector<RunTimeSymbol> run_time_;
  std::vector<Guard> guesses_;
  bool sealed_ = false;
};

}  // namespace plait
