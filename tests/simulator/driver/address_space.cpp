#include "driver/address_space.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <new>

#include "driver/host_access.h"
#include "ptx/types.h"

namespace simulator {
namespace {

// Addresses are handed out in rotation through so large a range that a stale pointer finds nothing.
constexpr size_t kReservedBytes = size_t{1} << 40;
constexpr size_t kAlignment = 256;  // All that CUDA promises.
constexpr size_t kGap = 64 << 10;   // Between allocations, so that an overrun finds nothing either.
constexpr size_t kPinnedAlignment = 4096;
constexpr size_t kRememberedFrees = 4096;

}  // namespace

Storage& Allocation::storage() {
  if (!backing) {
    const size_t size = range.end - range.begin;
    backing = std::make_unique<Storage>(size, "global", pinned.get());
    // The host's writes are not seen, and a module's variables begin as zeros.
    if (kind != kDevice) backing->set_written(0, size, true);
  }
  return *backing;
}

AddressSpace::AddressSpace() {
  void* range =
      mmap(nullptr, kReservedBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (range == MAP_FAILED) {  // NOLINT(performance-no-int-to-ptr): the C library's macro.
    refuse(CUDA_ERROR_OUT_OF_MEMORY, "cannot reserve 1 TiB of addresses for device memory");
  }
  const auto begin = reinterpret_cast<uint64_t>(range);
  reserved_ = {begin, begin + kReservedBytes};
  next_ = begin + kGap;
  report_host_accesses(reserved_.begin, reserved_.end);
}

uint64_t AddressSpace::find_free_range(size_t size) {
  for (int laps = 0; laps < 2;) {
    if (!reserved_.holds(next_, size + kGap)) {
      next_ = reserved_.begin + kGap;
      ++laps;
      continue;
    }
    const uint64_t address = next_;
    const auto above = allocations_.lower_bound(address);
    const bool fits = above == allocations_.end() || above->first >= address + size + kGap;
    next_ = round_up(fits ? address + size : above->second.range.end, kAlignment) + kGap;
    if (fits) return address;
  }
  throw std::bad_alloc();
}

Allocation& AddressSpace::allocate(Allocation::Kind kind, size_t size, int device) {
  Allocation allocation{.kind = kind, .device = device};
  uint64_t address = 0;
  if (kind == Allocation::kPinned) {
    void* memory = nullptr;
    if (posix_memalign(&memory, kPinnedAlignment, size) != 0) throw std::bad_alloc();
    allocation.pinned.reset(static_cast<std::byte*>(memory));
    address = reinterpret_cast<uint64_t>(memory);
  } else {
    address = find_free_range(size);
  }
  allocation.range = {address, address + size};
  return allocations_.emplace(address, std::move(allocation)).first->second;
}

void AddressSpace::release(uint64_t address) {
  if (recently_freed_.size() == kRememberedFrees) recently_freed_.pop_front();
  recently_freed_.push_back(allocations_.at(address).range);
  allocations_.erase(address);
}

Allocation* AddressSpace::find(uint64_t address) {
  const auto above = allocations_.upper_bound(address);
  if (above == allocations_.begin()) return nullptr;
  Allocation& allocation = std::prev(above)->second;
  return address < allocation.range.end ? &allocation : nullptr;
}

Grant AddressSpace::open(Range bytes, bool writes, int device, const Position& position) {
  Allocation* allocation = find(bytes.begin);
  if (!allocation || bytes.end > allocation->range.end) fail_outside(bytes);
  if (allocation->device != device && allocation->kind != Allocation::kPinned) {
    fail(FaultKind::kIllegalAddress, "which belongs to device {}", allocation->device);
  }
  if (writes && allocation->kind == Allocation::kConstant) {
    fail(FaultKind::kIllegalAddress, "which is constant");
  }
  if (allocation->allocated && !allocation->allocated->precedes(position)) {
    fail(FaultKind::kMissingSynchronisation,
         "which another stream allocated, with no event or synchronisation between");
  }
  if (allocation->freed && !position.precedes(*allocation->freed)) {
    fail(FaultKind::kMissingSynchronisation, "which is freed without waiting for this use");
  }
  Range window = allocation->range;
  for (const Allocation::Transfer& transfer : allocation->transfers) {
    if (!writes && !transfer.writes) continue;
    if (transfer.position.precedes(position) || position.precedes(transfer.position)) continue;
    if (transfer.range.overlaps(bytes)) {
      fail(FaultKind::kMissingSynchronisation,
           "which a copy or fill on another stream {}, with no event or synchronisation between",
           transfer.writes ? "writes" : "reads");
    }
    if (transfer.range.end <= bytes.begin)
      window.begin = std::max(window.begin, transfer.range.end);
    if (transfer.range.begin >= bytes.end) window.end = std::min(window.end, transfer.range.begin);
  }
  return {allocation, window};
}

void AddressSpace::fail_outside(Range bytes) const {
  for (const auto& [address, allocation] : allocations_) {
    const Range near{address - kGap / 2, allocation.range.end + kGap / 2};
    if (!near.overlaps(bytes) || !is_device_address(address)) continue;
    fail(FaultKind::kOverrun, "which is at offset {} of an allocation of {} bytes",
         static_cast<int64_t>(bytes.begin - address), allocation.range.end - address);
  }
  for (const Range& range : recently_freed_) {
    if (!range.overlaps(bytes)) continue;
    fail(FaultKind::kMissingSynchronisation, "which is freed without waiting for this use");
  }
  if (is_device_address(bytes.begin)) fail(FaultKind::kOverrun, "which is in no allocation");
  fail(FaultKind::kIllegalAddress, "which is neither device memory nor pinned");
}

void AddressSpace::forget_stamps() {
  for (auto& [address, allocation] : allocations_) {
    if (allocation.backing) allocation.backing->forget_stamps(kLongAgo);
  }
}

}  // namespace simulator
