// The entry points that allocate and free: plain, pooled and pinned memory.

#include <algorithm>
#include <atomic>

#include "driver/driver.h"
#include "driver/extensions.h"

using namespace simulator;

namespace {

std::atomic<int64_t> allocations_until_failure = 0;

Allocation& allocate_on(Driver& driver, Device& device, size_t size, Pool* pool) {
  if (size == 0) refuse(CUDA_ERROR_INVALID_VALUE, "an empty allocation");
  if (allocations_until_failure > 0 && --allocations_until_failure == 0) {
    refuse(CUDA_ERROR_OUT_OF_MEMORY, "out of memory, as plaitSimulatorFailAllocation asked");
  }
  const uint64_t growth = size - (pool ? std::min<uint64_t>(size, pool->reserved - pool->used) : 0);
  const uint64_t available = driver.settings.memory_bytes - device.taken_bytes;
  if (growth > available) {
    refuse(CUDA_ERROR_OUT_OF_MEMORY, "out of memory: {} bytes are wanted and {} are free", growth,
           available);
  }
  Allocation& allocation = driver.memory.allocate(Allocation::kDevice, size, device.index);
  allocation.pool = pool;
  device.taken_bytes += growth;
  if (pool) {
    pool->reserved += growth;
    pool->used += size;
  }
  ++driver.counters.allocations;
  driver.counters.live_bytes += size;
  return allocation;
}

Allocation& allocation_to_free(Driver& driver, uint64_t address, Allocation::Kind kind) {
  Allocation* allocation = driver.memory.find(address);
  if (!allocation || allocation->range.begin != address || allocation->kind != kind ||
      allocation->freed) {
    refuse(CUDA_ERROR_INVALID_VALUE, "{:#x} is not the start of a live allocation", address);
  }
  return *allocation;
}

// The accounts change at the call, since later work in stream order can have the memory.
void settle_accounts(Driver& driver, const Allocation& allocation) {
  const uint64_t size = allocation.range.end - allocation.range.begin;
  (allocation.pool ? allocation.pool->used : driver.devices[allocation.device].taken_bytes) -= size;
  driver.counters.live_bytes -= size;
}

}  // namespace

void plaitSimulatorFailAllocation(int64_t nth) { allocations_until_failure = nth; }

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return with_device([&](Driver& driver, Device& device) {
    if (free) *free = driver.settings.memory_bytes - device.taken_bytes;
    if (total) *total = driver.settings.memory_bytes;
  });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  return with_device([&](Driver& driver, Device& device) {
    *address = allocate_on(driver, device, size, nullptr).range.begin;
  });
}

// It waits for the device, unless the memory came from a pool.
CUresult cuMemFree(CUdeviceptr address) {
  return with_device([&](Driver& driver, Device&) {
    if (address == 0) return;
    const Allocation& allocation = allocation_to_free(driver, address, Allocation::kDevice);
    Device& owner = driver.devices[allocation.device];
    const bool waits = !allocation.pool;
    if (waits) driver.scheduler.run_device(owner.index);
    settle_accounts(driver, allocation);
    driver.memory.release(address);
    if (waits) driver.finish_synchronization(owner);
  });
}

CUresult cuMemHostAlloc(void** pointer, size_t size, unsigned) {
  return with_device([&](Driver& driver, Device& device) {
    if (size == 0) refuse(CUDA_ERROR_INVALID_VALUE, "an empty allocation");
    *pointer = driver.memory.allocate(Allocation::kPinned, size, device.index).pinned.get();
  });
}

// CUDA does not promise to wait here, so a copy that is still queued finds the memory freed.
CUresult cuMemFreeHost(void* pointer) {
  return with_device([&](Driver& driver, Device&) {
    if (!pointer) return;
    const auto address = reinterpret_cast<uint64_t>(pointer);
    allocation_to_free(driver, address, Allocation::kPinned);
    driver.memory.release(address);
  });
}

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  return with_driver([&](Driver& driver) {
    if (properties->allocType != CU_MEM_ALLOCATION_TYPE_PINNED ||
        properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE) {
      refuse(CUDA_ERROR_INVALID_VALUE, "a pool must be of the pinned type, and on a device");
    }
    const int device = driver.device(properties->location.id).index;
    *pool = reinterpret_cast<CUmemoryPool>(&driver.pools.add({device}));
  });
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  return with_driver([&](Driver& driver) {
    // Its pools never make one stream wait for another, which is what switching this off asks.
    if (attribute == CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES &&
        *static_cast<const int*>(value) == 0) {
      return;
    }
    if (attribute != CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) {
      refuse(CUDA_ERROR_INVALID_VALUE, "the simulator does not have this setting of a pool");
    }
    driver.pools[pool].release_threshold = *static_cast<const cuuint64_t*>(value);
  });
}

CUresult cuMemPoolGetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void* value) {
  return with_driver([&](Driver& driver) {
    const Pool& pool = driver.pools[handle];
    cuuint64_t& result = *static_cast<cuuint64_t*>(value);
    switch (attribute) {
      case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD: result = pool.release_threshold; break;
      case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT: result = pool.reserved; break;
      case CU_MEMPOOL_ATTR_USED_MEM_CURRENT: result = pool.used; break;
      default:
        refuse(CUDA_ERROR_INVALID_VALUE, "the simulator has no pool attribute {}",
               static_cast<int>(attribute));
    }
  });
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t bytes_to_keep) {
  return with_driver([&](Driver& driver) { driver.trim(driver.pools[pool], bytes_to_keep); });
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t size, CUmemoryPool pool_handle,
                                 CUstream stream_handle) {
  return with_device([&](Driver& driver, Device&) {
    Pool& pool = driver.pools[pool_handle];
    Stream& stream = driver.stream(stream_handle);
    Allocation& allocation = allocate_on(driver, driver.devices[pool.device], size, &pool);
    allocation.allocated = driver.scheduler.enqueue(stream, [](const Position&) {});
    *address = allocation.range.begin;
  });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream handle) {
  return with_device([&](Driver& driver, Device&) {
    Stream& stream = driver.stream(handle);
    Allocation& allocation = allocation_to_free(driver, address, Allocation::kDevice);
    settle_accounts(driver, allocation);
    allocation.freed = driver.scheduler.enqueue(stream, [&driver, &allocation](const Position& at) {
      if (allocation.allocated && !allocation.allocated->precedes(at)) {
        fail(FaultKind::kMissingSynchronisation,
             "a free of {:#x}, which another stream allocated, with no event or synchronisation "
             "between",
             allocation.range.begin);
      }
      driver.memory.release(allocation.range.begin);
    });
  });
}
