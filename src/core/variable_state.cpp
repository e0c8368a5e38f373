#include "core/variable_state.h"

#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <set>

#include "core/pages.h"

namespace plait {
namespace {

using VariablesLock = std::unique_lock<std::mutex>;

/// What all variables share. It is held only to copy handles, never while a kernel runs.
struct VariablesMonitor {
  std::mutex mutex;
  std::condition_variable released;
  uint64_t loads = 0;
  /// Transactions that are overwriting values.
  int writers = 0;
  /// While any thread waits, no new claim is granted. So a loop of steps cannot starve a reader.
  int waiters = 0;

  template <class IsReady>
  VariablesLock lock_when(const IsReady& is_ready) {
    VariablesLock lock(mutex);
    if (is_ready()) return lock;
    ++waiters;
    released.wait(lock, is_ready);
    --waiters;
    return lock;
  }
};

/// Never destroyed, since a thread may outlive main. A forked child gets a new one.
VariablesMonitor*& variables_monitor() {
  static auto* instance = new VariablesMonitor;
  return instance;
}

/// The variables' lock guards it.
std::set<DerivedState*>& derived_states() {
  static auto* instance = new std::set<DerivedState*>;
  return *instance;
}

/// A fork waits for the writes in progress, so that the child has no value that is half written.
/// The last handler to be registered runs first, and a writer may yet need the lock of the pages.
[[maybe_unused]] const int kVariablesForkHandlers = [] {
  lock_pages_during_forks();
  return pthread_atfork(
      [] {
        VariablesMonitor& shared = *variables_monitor();
        static_cast<void>(shared.lock_when([&] { return shared.writers == 0; }).release());
      },
      [] { variables_monitor()->mutex.unlock(); },
      [] { variables_monitor() = new VariablesMonitor{.loads = variables_monitor()->loads}; });
}();

}  // namespace

std::pair<Array, bool> VariableState::load_for_update() const {
  VariablesMonitor& shared = *variables_monitor();
  const VariablesLock lock = shared.lock_when([this] { return overwriter_ == nullptr; });
  last_load_ = ++shared.loads;
  const bool exclusive = is_exclusive();
  return {value_, exclusive};
}

void VariableState::add_background_readers(int count) {
  const VariablesLock lock(variables_monitor()->mutex);
  background_readers_ += count;
}

void VariableState::store(Array value) {
  const VariablesLock lock(variables_monitor()->mutex);
  assign(value);
}

void VariableState::assign(Array& value) {
  std::swap(value_, value);
  for (DerivedState* dependent : dependents_) {
    dependent->arrays_ = nullptr;
    dependent->last_stale_load_ = variables_monitor()->loads;
  }
}

DerivedState::DerivedState(Sources sources, Recipe recipe)
    : sources_(std::move(sources)), recipe_(std::move(recipe)) {}

std::shared_ptr<DerivedState> DerivedState::share(Sources sources, Recipe recipe,
                                                  const std::function<bool(const void*)>& is_same) {
  // One of these may be the last owner by the end, so they outlive the lock.
  std::vector<std::shared_ptr<DerivedState>> others;
  std::shared_ptr<DerivedState> made(new DerivedState(std::move(sources), std::move(recipe)));
  const VariablesLock lock(variables_monitor()->mutex);
  if (!made->sources_.empty()) {
    const std::vector<DerivedState*>& known = made->sources_[0]->dependents_;
    others.reserve(known.size());
    for (DerivedState* each : known) {
      const auto& other = others.emplace_back(each->weak_from_this().lock());
      if (other && other->sources_ == made->sources_ && is_same(other->recipe_.get())) return other;
    }
  }
  derived_states().insert(made.get());
  for (const auto& source : made->sources_) source->dependents_.push_back(made.get());
  return made;
}

void DerivedState::release_all() {
  const VariablesLock lock(variables_monitor()->mutex);
  for (DerivedState* each : derived_states()) each->arrays_ = nullptr;
}

DerivedState::~DerivedState() {
  const VariablesLock lock(variables_monitor()->mutex);
  derived_states().erase(this);
  for (const auto& source : sources_) std::erase(source->dependents_, this);
}

Transaction::Transaction(std::span<VariableState* const> variables, std::vector<Array>& values,
                         std::vector<bool>& writable, Derived derived,
                         std::span<DerivedArrays> kept)
    : variables_(variables) {
  if (variables.empty() && derived.empty()) return;
  const auto is_whole = [](const VariableState* each) { return each->overwriter_ == nullptr; };
  VariablesMonitor& shared = *variables_monitor();
  const VariablesLock lock = shared.lock_when(
      [&] { return shared.writers == 0 || std::ranges::all_of(variables, is_whole); });
  load_ = ++shared.loads;
  for (const VariableState* state : variables) {
    state->last_load_ = load_;
    writable.push_back(state->is_exclusive());
    values.push_back(state->value_);
  }
  for (size_t i = 0; i < derived.size(); ++i) kept[i] = derived[i]->arrays_;
}

Transaction::~Transaction() {
  if (!has_claims_) return;
  const VariablesLock lock(variables_monitor()->mutex);
  release_claims();
}

void Transaction::claim(std::vector<bool>& writable) {
  VariablesMonitor& shared = *variables_monitor();
  const VariablesLock lock(shared.mutex);
  auto is_writable = writable.end() - std::ssize(variables_);
  for (VariableState* state : variables_) {
    if (*is_writable && state->last_load_ == load_ && shared.waiters == 0) {
      state->overwriter_ = this;
      has_claims_ = true;
    } else {
      *is_writable = false;
    }
    ++is_writable;
  }
  if (has_claims_) ++shared.writers;
}

void Transaction::keep(Derived derived, std::span<const DerivedArrays> computed) const {
  const VariablesLock lock(variables_monitor()->mutex);
  for (size_t i = 0; i < derived.size(); ++i) {
    DerivedState& state = *derived[i];
    if (!state.arrays_ && load_ > state.last_stale_load_) state.arrays_ = computed[i];
  }
}

void Transaction::commit(std::span<Assignment> assignments) {
  const VariablesLock lock(variables_monitor()->mutex);
  for (auto& [variable, value] : assignments) variable->assign(value);
  if (has_claims_) release_claims();
}

void Transaction::release_claims() {
  for (VariableState* state : variables_) {
    if (state->overwriter_ == this) state->overwriter_ = nullptr;
  }
  has_claims_ = false;
  VariablesMonitor& shared = *variables_monitor();
  --shared.writers;
  if (shared.waiters > 0) shared.released.notify_all();
}

}  // namespace plait
