// Large blocks, straight from the system. The C library would keep freed ones in a heap that
// fragments, so that the process could hold many times the bytes that are counted.
#pragma once

#include <cstdint>

namespace plait {

inline constexpr int64_t kLeastMapped = int64_t{256} << 10;

/// Null if the system refuses.
void* map_pages(int64_t bytes);

/// Freed blocks are kept for reuse, since fresh pages cost more than most kernels that fill them.
/// They never take the process more than a little past the most that it has had in use.
void unmap_pages(void* data, int64_t bytes);

/// Gives back the kept blocks that nothing has wanted for a second.
void release_idle_pages();

/// Registers the handlers for `fork` now, where the first mapping would otherwise do so.
void lock_pages_during_forks();

}  // namespace plait
