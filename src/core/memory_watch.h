// The memory that some work needs: what it adds to the count, and what it reads of what was there.
#pragma once

#include <array>
#include <map>

#include "plait/array.h"

namespace plait {

/// Afterwards each device's peak is what it would have been without the watch.
class MemoryWatch {
 public:
  MemoryWatch();
  ~MemoryWatch();
  MemoryWatch(const MemoryWatch&) = delete;
  MemoryWatch& operator=(const MemoryWatch&) = delete;

  /// The innermost on this thread, or null.
  static MemoryWatch* current() { return current_; }

  void note_input(const Array& array);
  /// Memory that is no input although it is read: a variable's, or new.
  void note_other(const std::byte* data, int64_t bytes);

  int64_t most_added(Device device) const;
  /// What is still held, other than the arena that this thread keeps for its next call.
  int64_t still_added(Device device) const;
  /// Each byte counts once, however many views of it were read.
  int64_t input_bytes(Device device) const;

 private:
  /// From the first address of a range to its end.
  using Ranges = std::map<uintptr_t, uintptr_t>;

  static inline thread_local MemoryWatch* current_ = nullptr;

  MemoryWatch* outer_;
  // By device. All have one space of addresses.
  std::array<int64_t, kMaxDevices> outer_peaks_{};
  std::array<int64_t, kMaxDevices> starts_{};
  std::map<Device, Ranges> read_;
  Ranges other_;
};

}  // namespace plait
