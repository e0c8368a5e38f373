// The mutable cell behind a Variable, and how threads read and assign several cells as one.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/counters.h"
#include "plait/array.h"

namespace plait {

class DerivedState;
class Transaction;

class VariableState {
 public:
  /// `value` must be contiguous and not borrowed, as must every later one, on the same device.
  VariableState(Array value, bool trainable, std::string name)
      : layout_(value.layout()),
        device_(value.device()),
        value_(std::move(value)),
        trainable_(trainable),
        name_(std::move(name)) {}

  const Layout& layout() const { return layout_; }
  Device device() const { return device_; }
  const std::string& name() const { return name_; }
  bool trainable() const { return trainable_; }
  void set_trainable(bool trainable) { trainable_ = trainable; }
  /// For reports of memory.
  bool is_optimizer_state() const { return is_optimizer_state_; }
  void mark_as_optimizer_state() { is_optimizer_state_ = true; }
  /// How many variables were made before this one.
  int64_t serial() const { return serial_; }

  /// It waits while a call is overwriting the value, which takes no lock of the host's.
  Array load() const { return load_for_update().first; }
  /// As `load`, and tells whether no tensor shares the buffer, so that it may be overwritten.
  std::pair<Array, bool> load_for_update() const;

  /// While a dataset's threads may read it at any moment, it is never overwritten.
  void add_background_readers(int count);

  void store(Array value);

 private:
  friend class DerivedState;
  friend class Transaction;

  bool is_exclusive() const { return value_.is_exclusive() && background_readers_ == 0; }
  /// Leaves the old value in `value`.
  void assign(Array& value);

  const Layout layout_;
  const Device device_;
  // One lock, which all variables share, guards these five.
  Array value_;
  int background_readers_ = 0;
  /// The number of the last load. Loads of all variables are numbered in one sequence.
  mutable uint64_t last_load_ = 0;
  const Transaction* overwriter_ = nullptr;
  std::vector<DerivedState*> dependents_;
  std::atomic<bool> trainable_;
  std::atomic<bool> is_optimizer_state_ = false;
  const std::string name_;
  const int64_t serial_ = counters().variables++;
};

/// Null until they are computed.
using DerivedArrays = std::shared_ptr<const std::vector<Array>>;

/// Keeps what is computed from some variables alone, such as a packed weight, and frees it when one
/// of them is assigned.
class DerivedState : public std::enable_shared_from_this<DerivedState> {
 public:
  using Sources = std::vector<std::shared_ptr<VariableState>>;
  /// Stands for the computation, and means nothing to this class.
  using Recipe = std::shared_ptr<const void>;

  /// One that exists for `sources` and a recipe that `is_same`, or else a new one.
  static std::shared_ptr<DerivedState> share(Sources sources, Recipe recipe,
                                             const std::function<bool(const void*)>& is_same);
  /// Frees what every one keeps.
  static void release_all();

  ~DerivedState();
  DerivedState(const DerivedState&) = delete;
  DerivedState& operator=(const DerivedState&) = delete;

 private:
  friend class Transaction;
  friend class VariableState;

  DerivedState(Sources sources, Recipe recipe);

  const Sources sources_;
  const Recipe recipe_;
  // The variables' lock guards these two.
  DerivedArrays arrays_;
  /// The number of the last load that saw a source's older value.
  uint64_t last_stale_load_ = 0;
};

/// One call's use of its variables: it reads them all at one moment, and assigns them all at one
/// moment. Other threads therefore see the values of before the call, or those of after it.
class Transaction {
 public:
  struct Assignment {
    VariableState* variable = nullptr;
    Array value;
  };

  using Derived = std::span<const std::shared_ptr<DerivedState>>;

  /// Appends each variable's value, and whether its buffer is so far free to be overwritten. Sets
  /// each of `kept` to what that of `derived` has.
  Transaction(std::span<VariableState* const> variables, std::vector<Array>& values,
              std::vector<bool>& writable, Derived derived = {},
              std::span<DerivedArrays> kept = {});
  ~Transaction();
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  /// Call it before the first write. The last entries of `writable` are those of the variables. It
  /// clears each whose value has been read since, and keeps readers from the rest until the end.
  void claim(std::vector<bool>& writable);
  /// Gives `derived` what this call has computed for them, unless a source was assigned meanwhile.
  void keep(Derived derived, std::span<const DerivedArrays> computed) const;
  /// Ends the transaction, and leaves the old values in `assignments`.
  void commit(std::span<Assignment> assignments);

 private:
  void release_claims();

  std::span<VariableState* const> variables_;
  uint64_t load_ = 0;
  bool has_claims_ = false;
};

}  // namespace plait
