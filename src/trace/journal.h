// Notes the variables that a thread uses, and can put back the values that it assigns over.
#pragma once

#include <cstdio>
#include <unordered_map>

#include "core/variable_state.h"
#include "trace/memory.h"

namespace plait {

/// Sees this thread's work while it lives. Large values wait in a temporary file, so that a model
/// which fills the machine's memory can be restored too.
class Journal {
 public:
  Journal();
  ~Journal();
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;

  static bool is_open() { return innermost_ != nullptr; }
  static bool is_initializing() { return initializing_ > 0; }
  /// Call it before the variable is read or, if `assigns`, changed.
  static void note(const std::shared_ptr<VariableState>& variable, bool assigns);

  /// Gives each variable the value that it had before its first assignment. May be called again.
  void restore();
  /// The variables that were used since the last call, for work on `device`.
  Memory take_used(Device device);
  /// The time that saving values has taken, which is no part of the work being watched.
  double seconds() const { return seconds_; }

  /// While one lives, what is assigned to a variable younger than the journal is its first value.
  struct Initializing {
    Initializing() { ++initializing_; }
    ~Initializing() { --initializing_; }
    Initializing(const Initializing&) = delete;
    Initializing& operator=(const Initializing&) = delete;
  };

 private:
  struct Entry {
    /// Also keeps another variable from taking the address that is this entry's key.
    std::weak_ptr<VariableState> variable;
    bool used = false;
    bool saved = false;
    /// The value is in one of these three.
    Array strings;
    std::vector<std::byte> bytes;
    int64_t file_offset = -1;
  };

  void add(const std::shared_ptr<VariableState>& variable, bool assigns);
  void save(Entry& entry, const Array& value);
  bool write_to_file(const Array& value);
  void load(const Entry& entry, const Array& into) const;

  static inline thread_local Journal* innermost_ = nullptr;
  static inline thread_local int initializing_ = 0;

  Journal* outer_;
  int64_t first_young_;
  std::unordered_map<const VariableState*, Entry> entries_;
  size_t prune_at_ = 1024;
  int64_t bytes_in_memory_ = 0;
  std::FILE* file_ = nullptr;
  int64_t file_bytes_ = 0;
  double seconds_ = 0;
};

}  // namespace plait
