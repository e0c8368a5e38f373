// The mutable cell behind a Variable, and how threads read and assign several cells as one.
#pragma once

#include <atomic>
#include <span>
#include <string>
#include <vector>

#include "core/counters.h"
#include "plait/array.h"

namespace plait {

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
  /// Grows with every assignment, so that whatever is derived from the value can tell it is stale.
  uint64_t version() const { return version_; }

  /// It waits while a call is overwriting the value, which takes no lock of the host's.
  Array load() const { return load_for_update().first; }
  /// As `load`, and tells whether no tensor shares the buffer, so that it may be overwritten.
  std::pair<Array, bool> load_for_update() const;

  /// While a dataset's threads may read it at any moment, it is never overwritten.
  void add_background_readers(int count);

  void store(Array value);

 private:
  friend class Transaction;

  bool is_exclusive() const { return value_.is_exclusive() && background_readers_ == 0; }

  const Layout layout_;
  const Device device_;
  // One lock, which all variables share, guards these four.
  Array value_;
  int background_readers_ = 0;
  /// The number of the last load. Loads of all variables are numbered in one sequence.
  mutable uint64_t last_load_ = 0;
  const Transaction* overwriter_ = nullptr;
  std::atomic<uint64_t> version_ = 0;
  std::atomic<bool> trainable_;
  std::atomic<bool> is_optimizer_state_ = false;
  const std::string name_;
  const int64_t serial_ = counters().variables++;
};

/// One call's use of its variables: it reads them all at one moment, and assigns them all at one
/// moment. Other threads therefore see the values of before the call, or those of after it.
class Transaction {
 public:
  struct Assignment {
    VariableState* variable = nullptr;
    Array value;
  };

  /// Appends each variable's value, and whether its buffer is so far free to be overwritten.
  Transaction(std::span<VariableState* const> variables, std::vector<Array>& values,
              std::vector<bool>& writable);
  ~Transaction();
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  /// Call it before the first write. The last entries of `writable` are those of the variables. It
  /// clears each whose value has been read since, and keeps readers from the rest until the end.
  void claim(std::vector<bool>& writable);
  /// Ends the transaction, and leaves the old values in `assignments`.
  void commit(std::span<Assignment> assignments);

 private:
  void release_claims();

  std::span<VariableState* const> variables_;
  uint64_t load_ = 0;
  bool has_claims_ = false;
};

}  // namespace plait
