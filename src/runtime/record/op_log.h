// A summary of each op's result, for finding where two runs of one function part.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "ir/graph.h"

namespace plait::runtime {

/// While one lives, it gets each op that this thread runs by itself: eagerly, or in a graph that is
/// not compiled.
class OpLog {
 public:
  struct Entry {
    std::string op;
    std::string location;
    Ints sizes;
    /// Of the finite elements, weighted by position so that their order counts, and of their sizes.
    double total = 0;
    double magnitude = 0;
  };

  OpLog() : outer_(std::exchange(current_, this)) {}
  ~OpLog() { current_ = outer_; }
  OpLog(const OpLog&) = delete;
  OpLog& operator=(const OpLog&) = delete;

  static OpLog* current() { return current_; }

  void add(const ir::Node& node, const Array& result);
  const std::vector<Entry>& entries() const { return entries_; }

 private:
  static inline thread_local OpLog* current_ = nullptr;

  OpLog* outer_;
  std::vector<Entry> entries_;
};

}  // namespace plait::runtime
