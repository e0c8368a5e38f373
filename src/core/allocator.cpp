#include "core/allocator.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "core/counters.h"
#include "core/fail.h"
#include "core/machine.h"

namespace plait {
namespace {

constexpr int64_t kHugePage = int64_t{2} << 20;
/// Below this, rounding to huge pages would waste too much of the block.
constexpr int64_t kHugeBlock = 4 * kHugePage;

/// `posix_memalign` misses the C library's per-thread cache, and then costs as much as a small op.
/// So small blocks are cut from a larger `malloc`, unless that would hide an overrun from a check.
constexpr bool is_padded(int64_t bytes) {
#ifdef __SANITIZE_ADDRESS__
  constexpr int64_t kMostPadded = 0;
#else
  constexpr int64_t kMostPadded = 4096;
#endif
  return bytes >= kAlignment && bytes <= kMostPadded;
}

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
  void* whole = data;
  if (is_padded(bytes))
    std::memcpy(static_cast<void*>(&whole), data - sizeof(whole), sizeof(whole));
  std::free(whole);
}

void* allocate(int64_t bytes) {
  if (bytes < kAlignment) return std::malloc(std::max<int64_t>(bytes, 1));
  if (is_padded(bytes)) return allocate_padded(bytes);
  const bool huge = bytes >= kHugeBlock;
  void* data = nullptr;
  if (posix_memalign(&data, huge ? kHugePage : kAlignment, bytes) != 0) return nullptr;
#ifdef MADV_HUGEPAGE
  if (huge) madvise(data, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
  return data;
}

thread_local Block kept_workspace;

}  // namespace

Block::Block(int64_t bytes) : bytes_(bytes) {
  Counters& count = counters();
  // Linux grants more than it has and kills the process on first touch, so refuse here instead.
  if (bytes <= memory_limit() - count.live_bytes) data_ = static_cast<std::byte*>(allocate(bytes));
  if (data_ == nullptr) {
    fail<MemoryError>("cannot allocate {} bytes: {} are in use, and this machine allows {}.", bytes,
                      count.live_bytes.load(), memory_limit());
  }
  const int64_t live = count.live_bytes += bytes;
  int64_t peak = count.peak_bytes;
  while (live > peak && !count.peak_bytes.compare_exchange_weak(peak, live)) {
  }
}

Block::~Block() {
  if (data_ == nullptr) return;
  deallocate(data_, bytes_);
  counters().live_bytes -= bytes_;
}

Workspace::Workspace(int64_t bytes) : block_(std::move(kept_workspace)) {
  if (block_.bytes() >= std::max(bytes, kAlignment)) return;
  block_ = Block();
  block_ = Block(std::max(bytes, kAlignment));
}

Workspace::~Workspace() {
  constexpr int64_t kMostKept = int64_t{64} << 20;
  if (block_.bytes() <= kMostKept) kept_workspace = std::move(block_);
}

void Workspace::release() { kept_workspace = Block(); }

}  // namespace plait
