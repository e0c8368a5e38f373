#include "core/allocator.h"

#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "core/counters.h"
#include "core/fail.h"
#include "core/machine.h"
#include "core/memory_watch.h"
#include "core/pages.h"

namespace plait {
namespace {

/// AddressSanitizer sees an overrun only of a block that it has allocated exactly.
#ifdef __SANITIZE_ADDRESS__
constexpr bool kIsChecked = true;
#else
constexpr bool kIsChecked = false;
#endif

constexpr bool is_mapped(int64_t bytes) { return !kIsChecked && bytes >= kLeastMapped; }

/// `posix_memalign` misses the C library's per-thread cache, and fragments its heap. So smaller
/// blocks are cut from a larger `malloc`.
constexpr bool is_padded(int64_t bytes) { return !kIsChecked && bytes >= kAlignment; }

/// The address to free is kept in the gap before the block, which `malloc`'s alignment leaves.
void* allocate_padded(int64_t bytes) {
  void* whole = std::malloc(bytes + kAlignment);
  if (whole == nullptr) return nullptr;
  const uintptr_t gap = kAlignment - reinterpret_cast<uintptr_t>(whole) % kAlignment;
  std::byte* data = static_cast<std::byte*>(whole) + gap;
  std::memcpy(data - sizeof(whole), static_cast<const void*>(&whole), sizeof(whole));
  return data;
}

void deallocate(std::byte* data, int64_t bytes) {
  if (is_mapped(bytes)) return unmap_pages(data, bytes);
  void* whole = data;
  if (is_padded(bytes))
    std::memcpy(static_cast<void*>(&whole), data - sizeof(whole), sizeof(whole));
  std::free(whole);
}

void* allocate(int64_t bytes) {
  if (bytes < kAlignment) return std::malloc(std::max<int64_t>(bytes, 1));
  if (is_mapped(bytes)) return map_pages(bytes);
  if (is_padded(bytes)) return allocate_padded(bytes);
  void* data = nullptr;
  return posix_memalign(&data, kAlignment, bytes) == 0 ? data : nullptr;
}

[[noreturn]] void fail_to_allocate(int64_t bytes, int64_t live) {
  const std::string start = fmt::format("cannot allocate {} bytes: {} are in use", bytes, live);
  rlim_t least = RLIM_INFINITY;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) least = std::min(least, limit.rlim_cur);
  }
  const bool exceeds_machine = bytes > memory_limit() - live;
  if (least != RLIM_INFINITY && (!exceeds_machine || least < static_cast<rlim_t>(memory_limit()))) {
    fail<MemoryError>(
        "{}, and this process's limit allows {}, with its libraries and stacks. Raise it with "
        "ulimit -v or -d.",
        start, least);
  }
  if (exceeds_machine) fail<MemoryError>("{}, and this machine allows {}.", start, memory_limit());
  fail<MemoryError>("{}, and the system has no more to give.", start);
}

thread_local Block kept_workspace;

}  // namespace

Block::Block(int64_t bytes) : bytes_(bytes) {
  const int64_t live = memory_of(Device::Cpu).live_bytes;
  // Linux grants more than it has and kills the process on first touch, so refuse here instead.
  if (bytes <= memory_limit() - live) data_ = static_cast<std::byte*>(allocate(bytes));
  if (data_ == nullptr) fail_to_allocate(bytes, live);
  count();
}

Block::Block(std::byte* data, int64_t bytes, Device device, Release release)
    : data_(data), bytes_(bytes), device_(device), release_(release) {
  count();
}

void Block::count() const {
  if (MemoryWatch* watch = MemoryWatch::current()) watch->note_other(data_, bytes_);
  MemoryCounters& memory = memory_of(device_);
  const int64_t live = memory.live_bytes += bytes_;
  int64_t peak = memory.peak_bytes;
  while (live > peak && !memory.peak_bytes.compare_exchange_weak(peak, live)) {
  }
}

Block::~Block() {
  if (data_ == nullptr) return;
  if (release_ != nullptr) {
    release_(device_, data_);
  } else {
    deallocate(data_, bytes_);
  }
  memory_of(device_).live_bytes -= bytes_;
}

Workspace::Workspace(int64_t bytes) : block_(std::move(kept_workspace)) {
  if (block_.bytes() >= std::max(bytes, kAlignment)) return;
  block_ = Block();
  block_ = Block(std::max(bytes, kAlignment));
}

Workspace::~Workspace() {
  if (block_.bytes() <= kMostKept) kept_workspace = std::move(block_);
}

void Workspace::release() { kept_workspace = Block(); }

}  // namespace plait
