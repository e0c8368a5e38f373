#include "machine/shared_memory.h"

namespace simulator {
namespace {

constexpr int32_t kSharedCapacity = 256 << 10;  // More than any card gives a block.

}  // namespace

SharedMemory::SharedMemory()
    : storage_(kSharedCapacity, "shared"), extents_(kMaxLoggedLoads), loads_(kMaxLoggedLoads) {}

void SharedMemory::access(const Access& access, const Ordering& order) {
  const auto origin =
      static_cast<int32_t>(access.addresses[first_lane(access.lanes)] / kWord * kWord);
  Lanes<int32_t> offsets;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const uint32_t is_active = (access.lanes & kLaneBit[lane]) != 0 ? ~0U : 0;
    offsets[lane] = (static_cast<uint32_t>(access.addresses[lane]) - origin) & is_active;
  }
  const Pattern& pattern = patterns_.find(offsets, access.lanes, access.size);
  ++accesses_;
  bank_conflicts_ += pattern.conflicts;
  if (access.writes()) {
    stamp_logged_loads(
        {static_cast<int32_t>(origin + pattern.begin), static_cast<int32_t>(origin + pattern.end)},
        order);
  }
  storage_.access(access, access.lanes, 0, order);
}

void SharedMemory::stamp_logged_loads(Extent stored, Ordering order) {
  const auto overlaps = [&](Extent extent) {
    return (extent.begin < stored.end) & (stored.begin < extent.end);
  };
  int count = 0;
  for (size_t i = 0; i < logged_; ++i) count += overlaps(extents_[i]);
  for (size_t i = logged_; count > 0;) {
    if (!overlaps(extents_[--i])) continue;
    --count;
    const LoggedLoad& load = loads_[i];
    std::array<std::byte, kWarpSize * kMaxAccessBytes> values;
    Access again{{}, kAllLanes, load.size, AccessKind::kLoad, values.data()};
    for (int lane = 0; lane < kWarpSize; ++lane) again.addresses[lane] = load.addresses[lane];
    order.now = load.now;
    storage_.access(again, again.lanes, 0, order);

    --logged_;
    loads_[i] = loads_[logged_];
    extents_[i] = extents_[logged_];
  }
}

void SharedMemory::forget_stamps(Stamp written_from) {
  drop_log();
  storage_.forget_stamps(written_from);
}

}  // namespace simulator
