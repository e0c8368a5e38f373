// The entry points that copy and fill memory.

#include <cstring>

#include "driver/driver.h"

using namespace simulator;

namespace {

// One side of a copy, or the destination of a fill.
struct Extent {
  Range range;
  bool writes;

  size_t size() const { return range.end - range.begin; }
};

// The same, once the task is running and has been allowed to use it.
struct Place {
  Allocation* allocation;
  size_t offset;

  Storage& storage() const { return allocation->storage(); }
  std::byte* data() const {
    return (allocation->pinned ? allocation->pinned.get() : storage().data()) + offset;
  }
};

Extent device_extent(Driver& driver, uint64_t address, size_t size, bool writes) {
  const Allocation* allocation = driver.memory.find(address);
  if (!allocation && !driver.memory.is_device_address(address)) {
    refuse(CUDA_ERROR_INVALID_VALUE, "{:#x} is not a device address", address);
  }
  if (allocation && !allocation->range.holds(address, size)) {
    refuse(CUDA_ERROR_INVALID_VALUE, "overrun: {} bytes at offset {} of an allocation of {}", size,
           address - allocation->range.begin, allocation->range.end - allocation->range.begin);
  }
  return {{address, address + size}, writes};
}

// Empty if the memory is pageable.
std::optional<Extent> pinned_extent(Driver& driver, const void* pointer, size_t size, bool writes) {
  const auto address = reinterpret_cast<uint64_t>(pointer);
  if (!pointer || driver.memory.is_device_address(address)) {
    refuse(CUDA_ERROR_INVALID_VALUE, "{:#x} is not a host address", address);
  }
  if (!driver.memory.find(address)) return std::nullopt;
  return device_extent(driver, address, size, writes);
}

// A copy may reach any device's memory.
Place open_extent(Driver& driver, const Extent& extent, const Position& position) {
  const Allocation* owner = driver.memory.find(extent.range.begin);
  try {
    Allocation* allocation =
        driver.memory.open(extent.range, extent.writes, owner ? owner->device : 0, position)
            .allocation;
    return {allocation, extent.range.begin - allocation->range.begin};
  } catch (const Fault& fault) {
    fail(fault.kind, "a copy or fill {} {} bytes at {:#x}, {}", extent.writes ? "writes" : "reads",
         extent.size(), extent.range.begin, fault.detail);
  }
}

// Tells other streams' work that the task at `position` uses `extent`.
void announce(Driver& driver, const Extent& extent, const Position& position) {
  Allocation* allocation = driver.memory.find(extent.range.begin);
  if (!allocation) return;
  std::erase_if(allocation->transfers, [&](const Allocation::Transfer& transfer) {
    return driver.scheduler.precedes_all_pending(transfer.position);
  });
  allocation->transfers.push_back({extent.range, extent.writes, position});
}

// Calls `visit(offset, size, written)` for each run of bytes that are all written or all unwritten.
template <class F>
void for_each_run(const Place& place, size_t size, F visit) {
  if (place.allocation->pinned) return visit(0, size, true);
  for (size_t done = 0; done < size;) {
    const size_t begin = place.offset + done;
    const size_t length = place.storage().end_of_run(begin, place.offset + size) - begin;
    visit(done, length, place.storage().is_written(begin));
    done += length;
  }
}

// The host's memory has no shadow, so unwritten bytes arrive as all ones, which is a NaN.
void copy_to_host(std::byte* to, const Place& from, size_t size) {
  for_each_run(from, size, [&](size_t offset, size_t length, bool written) {
    if (written) {
      std::memcpy(to + offset, from.data() + offset, length);
    } else {
      std::memset(to + offset, 0xff, length);
    }
  });
}

void mark_written(const Place& place, size_t size) {
  if (!place.allocation->pinned)
    place.storage().set_written(place.offset, place.offset + size, true);
}

void enqueue_copy(Driver& driver, Stream& stream, const Extent& to, const Extent& from) {
  if (to.range.overlaps(from.range)) {
    refuse(CUDA_ERROR_INVALID_VALUE, "the source and the destination of a copy overlap");
  }
  const Position position =
      driver.scheduler.enqueue(stream, [&driver, to, from](const Position& at) {
        const Place source = open_extent(driver, from, at);
        const Place destination = open_extent(driver, to, at);
        if (destination.allocation->pinned)
          return copy_to_host(destination.data(), source, to.size());
        for_each_run(source, to.size(), [&](size_t offset, size_t length, bool written) {
          const size_t begin = destination.offset + offset;
          if (written) std::memcpy(destination.data() + offset, source.data() + offset, length);
          destination.storage().set_written(begin, begin + length, written);
        });
      });
  announce(driver, to, position);
  announce(driver, from, position);
}

}  // namespace

CUresult cuMemcpyHtoDAsync(CUdeviceptr destination, const void* source, size_t size,
                           CUstream handle) {
  return with_device([&](Driver& driver, Device&) {
    Stream& stream = driver.stream(handle);
    if (size == 0) return;
    const Extent to = device_extent(driver, destination, size, true);
    if (const std::optional<Extent> from = pinned_extent(driver, source, size, false)) {
      enqueue_copy(driver, stream, to, *from);
    } else {
      const auto* bytes = static_cast<const std::byte*>(source);
      auto upload = [&driver, to, staged = std::vector(bytes, bytes + size)](const Position& at) {
        const Place place = open_extent(driver, to, at);
        std::memcpy(place.data(), staged.data(), staged.size());
        mark_written(place, staged.size());
      };
      announce(driver, to, driver.scheduler.enqueue(stream, std::move(upload)));
    }
    driver.counters.bytes_to_device += size;
    driver.counters.overlapped_uploads += driver.scheduler.has_kernels_beside(stream);
  });
}

CUresult cuMemcpyDtoHAsync(void* destination, CUdeviceptr source, size_t size, CUstream handle) {
  return with_device([&](Driver& driver, Device&) {
    Stream& stream = driver.stream(handle);
    if (size == 0) return;
    const Extent from = device_extent(driver, source, size, false);
    const std::optional<Extent> to = pinned_extent(driver, destination, size, true);
    driver.counters.bytes_to_host += size;
    if (to) return enqueue_copy(driver, stream, *to, from);
    const Position position = driver.scheduler.enqueue(stream, [&](const Position& at) {
      copy_to_host(static_cast<std::byte*>(destination), open_extent(driver, from, at), size);
    });
    announce(driver, from, position);
    driver.scheduler.run_until(position.clock);
    driver.finish_synchronization(driver.devices[stream.device]);
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr destination, CUdeviceptr source, size_t size,
                           CUstream handle) {
  return with_device([&](Driver& driver, Device&) {
    Stream& stream = driver.stream(handle);
    if (size == 0) return;
    enqueue_copy(driver, stream, device_extent(driver, destination, size, true),
                 device_extent(driver, source, size, false));
  });
}

CUresult cuMemsetD8Async(CUdeviceptr destination, unsigned char value, size_t size,
                         CUstream handle) {
  return with_device([&](Driver& driver, Device&) {
    Stream& stream = driver.stream(handle);
    if (size == 0) return;
    const Extent to = device_extent(driver, destination, size, true);
    announce(driver, to, driver.scheduler.enqueue(stream, [&driver, to, value](const Position& at) {
      const Place place = open_extent(driver, to, at);
      std::memset(place.data(), value, to.size());
      mark_written(place, to.size());
    }));
  });
}
