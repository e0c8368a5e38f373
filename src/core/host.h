// What the language that embeds plait can do for it.
#pragma once

#include <string>

namespace plait {

struct Host {
  /// The "file:line" of the user's code that is running, or "".
  std::string (*user_location)() = [] { return std::string(); };
  /// Called now and then during long work, on the calling thread. It throws to stop the work.
  void (*check_interrupt)() = [] {};
};

/// Set its members once, before any other use of plait.
inline Host& host() {
  static Host instance;
  return instance;
}

}  // namespace plait
