// Every allocation, by its address, and the rules of who may use it when.
//
// Device addresses lie in a range of the process that has no memory behind it, so the host faults
// if it follows one. The bytes are elsewhere.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "driver/streams.h"
#include "machine/storage.h"

namespace simulator {

struct Pool;

struct Range {
  uint64_t begin;
  uint64_t end;

  bool holds(uint64_t address, size_t size) const {
    return address >= begin && address <= end && size <= end - address;
  }
  bool overlaps(const Range& other) const { return begin < other.end && other.begin < end; }
};

struct Allocation {
  enum Kind { kDevice, kPinned, kVariable, kConstant };

  // A copy or a fill. Its extent is known when it is queued, which a kernel's is not.
  struct Transfer {
    Range range;
    bool writes;
    Position position;
  };

  // Made at the first use, so memory that is only queued for use costs the host nothing.
  Storage& storage();

  Kind kind;
  Range range;
  int device;
  Pool* pool = nullptr;
  std::optional<Position> allocated;  // If in stream order.
  std::optional<Position> freed;      // Once its free is queued.
  std::vector<Transfer> transfers;    // Those that pending work may not be ordered with.
  std::unique_ptr<std::byte[], void (*)(void*)> pinned{nullptr, std::free};
  std::unique_ptr<Storage> backing;
};

struct Grant {
  Allocation* allocation;
  Range range;
};

class AddressSpace {
 public:
  AddressSpace();

  Allocation& allocate(Allocation::Kind kind, size_t size, int device);
  void release(uint64_t address);

  // Null if no allocation holds the byte.
  Allocation* find(uint64_t address);
  bool is_device_address(uint64_t address) const { return reserved_.holds(address, 1); }

  // The widest range around `bytes` that the task at `position` may use. Throws a Fault, whose
  // detail completes a sentence about the access.
  Grant open(Range bytes, bool writes, int device, const Position& position);

  void forget_stamps();

 private:
  uint64_t find_free_range(size_t size);
  [[noreturn]] void fail_outside(Range bytes) const;

  Range reserved_;
  uint64_t next_;
  std::map<uint64_t, Allocation> allocations_;
  std::deque<Range> recently_freed_;
};

}  // namespace simulator
