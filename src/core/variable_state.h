// The mutable cell behind a Variable.
#pragma once

#include <atomic>
#include <mutex>
#include <string>

#include "core/counters.h"
#include "plait/array.h"

namespace plait {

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

  Array load() const {
    const std::lock_guard lock(mutex_);
    return value_;
  }

  /// As `load`, and tells whether no tensor shares the buffer, so that it may be overwritten.
  std::pair<Array, bool> load_for_update() const {
    const std::lock_guard lock(mutex_);
    const bool exclusive = value_.is_exclusive() && background_readers_ == 0;
    return {value_, exclusive};
  }

  /// While a dataset's threads may read it at any moment, it is never overwritten.
  void add_background_readers(int count) {
    const std::lock_guard lock(mutex_);
    background_readers_ += count;
  }

  void store(Array value) {
    const std::lock_guard lock(mutex_);
    std::swap(value_, value);
    ++version_;
  }

 private:
  const Layout layout_;
  const Device device_;
  mutable std::mutex mutex_;
  Array value_;
  int background_readers_ = 0;
  std::atomic<uint64_t> version_ = 0;
  std::atomic<bool> trainable_;
  std::atomic<bool> is_optimizer_state_ = false;
  const std::string name_;
  const int64_t serial_ = counters().variables++;
};

}  // namespace plait
