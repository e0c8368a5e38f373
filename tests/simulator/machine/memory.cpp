#include "machine/memory.h"

#include <algorithm>
#include <cstring>

#include "fault.h"

namespace simulator {
namespace {

// The lanes whose whole access lies in [begin, end).
LaneMask lanes_within(const Access& access, uint64_t begin, uint64_t end) {
  if (end - begin < static_cast<uint64_t>(access.size)) return 0;
  const uint64_t last = end - access.size;
  // Addresses inside a range differ from both its ends by less than 2^63.
  const uint64_t signs =
      or_of([&](Chunk address) { return (address - begin) | (last - address); }, access.addresses);
  if (signs >> 63 == 0) return access.lanes;
  LaneMask lanes = 0;
  for_each_lane(access.lanes, [&](int lane) {
    if (access.addresses[lane] - begin <= last - begin) lanes |= kLaneBit[lane];
  });
  return lanes;
}

[[noreturn, gnu::cold]] void fail_lane(FaultKind kind, const Access& access, int lane, Space space,
                                       std::string_view reason) {
  throw Fault{kind, describe(access, lane, name_of(space), reason), lane};
}

void check_alignment(const Access& access, Space space) {
  const uint64_t bits = or_of([](Chunk address) { return address; }, access.addresses);
  const uint64_t low_bits = access.size - 1;
  if ((bits & low_bits) == 0) return;
  for_each_lane(access.lanes, [&](int lane) {
    if ((access.addresses[lane] & low_bits) == 0) return;
    fail_lane(FaultKind::kMisalignedAccess, access, lane, space,
              "which is no multiple of its size");
  });
}

// A warp's lanes that name one address make one request.
int64_t distinct_elements(const Access& access) {
  std::array<uint64_t, kWarpSize> addresses;
  auto* end = addresses.data();
  for_each_lane(access.lanes, [&](int lane) { *end++ = access.addresses[lane]; });
  if (!std::is_sorted(addresses.data(), end)) std::sort(addresses.data(), end);
  return std::unique(addresses.data(), end) - addresses.data();
}

void check_size(const Access& access, Space space, size_t size) {
  const LaneMask outside = access.lanes & ~lanes_within(access, 0, size);
  if (outside == 0) return;
  fail_lane(FaultKind::kOverrun, access, first_lane(outside), space,
            fmt::format("which has {} bytes", size));
}

}  // namespace

void MemorySystem::begin_launch(GlobalMemory& global, std::span<const std::byte> parameters,
                                size_t threads, size_t shared_bytes, size_t local_bytes) {
  global_ = &global;
  for (std::vector<Window>& windows : windows_) windows.clear();
  parameters_ = parameters;
  shared_bytes_ = shared_bytes;
  local_bytes_ = local_bytes;
  if (local_.size() < threads * local_bytes) local_.resize(threads * local_bytes);
  local_written_.resize(threads * local_bytes);
  launch_began_ = tick();
}

void MemorySystem::begin_block() {
  // A tick of its own, so that a stamp can be in this block's shared memory and before its threads.
  shared_written_from_ = tick();
  pass_barrier();
  block_began_ = last_barrier_;
  std::fill(local_written_.begin(), local_written_.end(), 0);
}

void MemorySystem::pass_barrier() {
  last_barrier_ = tick();
  shared_.drop_log();
}

void MemorySystem::synchronise_warp(int warp) { last_warp_sync_[warp] = tick(); }

// When the clock runs out, all that came before counts as ordered. That can hide a race between two
// accesses on either side of this moment, but never reports a false one.
Stamp MemorySystem::tick() {
  if (clock_ == kLastTick) {
    global_->forget_stamps();
    shared_.forget_stamps(shared_written_from_);
    shared_written_from_ = kLongAgo;
    clock_ = launch_began_ = block_began_ = last_barrier_ = kTick;
    last_warp_sync_ = {};
  }
  return clock_ += kTick;
}

void MemorySystem::access(Space space, Access& access, int warp) {
  if (access.lanes == 0) return;
  if (space == Space::kGeneric) return access_generic(access, warp);
  check_alignment(access, space);
  switch (space) {
    case Space::kShared: return access_shared(access, warp);
    case Space::kLocal: return access_local(access, warp);
    case Space::kParam: return access_parameters(access);
    default: return access_global(access, warp);
  }
}

void MemorySystem::access_generic(Access& access, int warp) {
  for (LaneMask rest = access.lanes; rest != 0;) {
    const Space space = space_of(access.addresses[first_lane(rest)]);
    Access part = access;
    part.lanes = 0;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      part.lanes |= space_of(access.addresses[lane]) == space ? kLaneBit[lane] & rest : 0;
      part.addresses[lane] -= aperture_of(space);
    }
    rest &= ~part.lanes;
    this->access(space, part, warp);
  }
}

const Window& MemorySystem::find_window(const Access& access, int lane) {
  const uint64_t address = access.addresses[lane];
  std::vector<Window>& windows = windows_[access.writes()];
  for (const Window& window : windows) {
    if (address - window.begin <= window.end - window.begin - access.size &&
        window.end - window.begin >= static_cast<uint64_t>(access.size)) {
      return window;
    }
  }
  try {
    return windows.emplace_back(global_->open(address, access.size, access.writes()));
  } catch (const Fault& fault) {
    fail_lane(fault.kind, access, lane, Space::kGlobal, fault.detail);
  }
}

void MemorySystem::access_global(const Access& access, int warp) {
  const Ordering order{kLongAgo, launch_began_, block_began_, last_barrier_, now(warp)};
  global_bytes_ += distinct_elements(access) * access.size;
  for (LaneMask rest = access.lanes; rest != 0;) {
    const Window& window = find_window(access, first_lane(rest));
    const LaneMask lanes = rest & lanes_within(access, window.begin, window.end);
    window.storage->access(access, lanes, window.base, order);
    rest &= ~lanes;
  }
}

void MemorySystem::access_shared(const Access& access, int warp) {
  check_size(access, Space::kShared, shared_bytes_);
  shared_.access(access, shared_order(warp));
}

void MemorySystem::access_local(const Access& access, int warp) {
  check_size(access, Space::kLocal, local_bytes_);
  with_constant_size(access.size, [&](auto size) {
    for_each_lane(access.lanes, [&](int lane) {
      static constexpr auto kWritten = [] {
        std::array<uint8_t, kMaxAccessBytes> flags{};
        flags.fill(1);
        return flags;
      }();
      const size_t offset = (warp * kWarpSize + lane) * local_bytes_ + access.addresses[lane];
      std::byte* value = access.values + lane * size;
      if (access.writes()) {
        std::memcpy(&local_[offset], value, size);
        std::memcpy(&local_written_[offset], kWritten.data(), size);
      } else if (access.kind == AccessKind::kArgumentLoad ||
                 std::memcmp(&local_written_[offset], kWritten.data(), size) == 0) {
        std::memcpy(value, &local_[offset], size);
      } else {
        fail_lane(FaultKind::kUnwrittenRead, access, lane, Space::kLocal,
                  "which nothing has written");
      }
    });
  });
}

void MemorySystem::access_parameters(const Access& access) {
  if (access.writes()) {
    fail_lane(FaultKind::kIllegalAddress, access, first_lane(access.lanes), Space::kParam,
              "which is read-only");
  }
  check_size(access, Space::kParam, parameters_.size());
  with_constant_size(access.size, [&](auto size) {
    for_each_lane(access.lanes, [&](int lane) {
      std::memcpy(access.values + lane * size, &parameters_[access.addresses[lane]], size);
    });
  });
}

}  // namespace simulator
