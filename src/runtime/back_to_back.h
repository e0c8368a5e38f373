// Calls of one program that follow each other on a GPU, with no wait for their errors in between.
#pragma once

#include <cstdint>
#include <optional>

#include "plait/device.h"

namespace plait::runtime {

/// While one lives, this thread's calls return before it is known whether they failed. After one
/// has, the later ones change no variable either.
class BackToBack {
 public:
  explicit BackToBack(Device device);
  ~BackToBack();
  BackToBack(const BackToBack&) = delete;
  BackToBack& operator=(const BackToBack&) = delete;

  /// Null outside all of them.
  static BackToBack* current();

  /// Waits, and throws the error of the first call that has failed. Call it last.
  void finish();

  /// From 1. A signal's handler may begin another.
  const int depth;
  /// The caller's number for the call that is being made.
  int32_t call = 0;
  /// That of the call whose error the device has reported.
  std::optional<int32_t> failed_call;

 private:
  Device device_;
  BackToBack* outer_;
};

/// As `poll_interrupt`. What a signal's handler runs is none of the calls, and hears no error of
/// theirs.
void poll_between_calls();

}  // namespace plait::runtime
