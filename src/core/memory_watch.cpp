#include "core/memory_watch.h"

#include <algorithm>

#include "core/allocator.h"
#include "core/counters.h"
#include "plait/system.h"

namespace plait {
namespace {

template <class Ranges>
void add(Ranges& ranges, uintptr_t first, uintptr_t end) {
  uintptr_t& known = ranges[first];
  known = std::max(known, end);
}

template <class Ranges>
int64_t bytes_covered(const Ranges& ranges) {
  uintptr_t bytes = 0;
  uintptr_t reached = 0;
  for (const auto& [first, end] : ranges) {
    if (end <= reached) continue;
    bytes += end - std::max(first, reached);
    reached = end;
  }
  return static_cast<int64_t>(bytes);
}

}  // namespace

MemoryWatch::MemoryWatch()
    : outer_(std::exchange(current_, this)), outer_peak_(counters().peak_bytes) {
  reset_peak();
  start_ = counters().live_bytes;
}

MemoryWatch::~MemoryWatch() {
  current_ = outer_;
  counters().peak_bytes = std::max(outer_peak_, counters().peak_bytes.load());
}

void MemoryWatch::note_input(const Array& array) {
  const Layout& layout = array.layout();
  if (layout.sizes.contains(0)) return;
  int64_t lowest = 0;
  int64_t end = size_of(layout.dtype);
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const int64_t reach = (layout.sizes[axis] - 1) * layout.strides[axis] * size_of(layout.dtype);
    (reach < 0 ? lowest : end) += reach;
  }
  const auto first = reinterpret_cast<uintptr_t>(array.data());
  add(read_, first + lowest, first + end);
}

void MemoryWatch::note_other(const std::byte* data, int64_t bytes) {
  const auto first = reinterpret_cast<uintptr_t>(data);
  add(other_, first, first + bytes);
}

int64_t MemoryWatch::most_added() const { return counters().peak_bytes - start_; }

int64_t MemoryWatch::still_added() const {
  Workspace::release();
  return counters().live_bytes - start_;
}

int64_t MemoryWatch::input_bytes() const {
  Ranges all = other_;
  for (const auto& [first, end] : read_) add(all, first, end);
  return bytes_covered(all) - bytes_covered(other_);
}

}  // namespace plait
