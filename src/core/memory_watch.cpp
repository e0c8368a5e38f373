#include "core/memory_watch.h"

#include <algorithm>

#include "core/allocator.h"
#include "core/counters.h"
#include "core/device.h"
#include "core/strides.h"
#include "core/variable_state.h"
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

MemoryWatch::MemoryWatch() : outer_(std::exchange(current_, this)) {
  const auto& memory = counters().memory;
  for (int i = 0; i < kMaxDevices; ++i) outer_peaks_[i] = memory[i].peak_bytes;
  reset_peak();
  for (int i = 0; i < kMaxDevices; ++i) starts_[i] = memory[i].live_bytes;
}

MemoryWatch::~MemoryWatch() {
  current_ = outer_;
  for (int i = 0; i < kMaxDevices; ++i) {
    auto& peak = counters().memory[i].peak_bytes;
    peak = std::max(outer_peaks_[i], peak.load());
  }
}

void MemoryWatch::note_input(const Array& array) {
  const Layout& layout = array.layout();
  const Range extent = byte_extent(layout);
  const auto first = reinterpret_cast<uintptr_t>(array.data());
  if (extent.size() > 0) add(read_[array.device()], first + extent.begin, first + extent.end);
}

void MemoryWatch::note_other(const std::byte* data, int64_t bytes) {
  const auto first = reinterpret_cast<uintptr_t>(data);
  add(other_, first, first + bytes);
}

int64_t MemoryWatch::most_added(Device device) const {
  return memory_of(device).peak_bytes - starts_[index_of(device)];
}

int64_t MemoryWatch::still_added(Device device) const {
  Workspace::release();
  DerivedState::release_all();
  return memory_of(device).live_bytes - starts_[index_of(device)];
}

int64_t MemoryWatch::input_bytes(Device device) const {
  const auto read = read_.find(device);
  if (read == read_.end()) return 0;
  Ranges all = other_;
  for (const auto& [first, end] : read->second) add(all, first, end);
  return bytes_covered(all) - bytes_covered(other_);
}

}  // namespace plait
