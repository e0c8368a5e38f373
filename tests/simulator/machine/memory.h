// The state spaces as a running kernel sees them: where each address leads, and who may go there.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "machine/access.h"
#include "machine/shared_memory.h"
#include "machine/storage.h"
#include "ptx/types.h"

namespace simulator {

// Shared, local and parameter addresses are offsets. Their generic forms lie in 4 GiB apertures
// that no pointer of the host can reach. Global and constant addresses are already generic.
constexpr uint64_t aperture_of(Space space) {
  const bool is_offset =
      space == Space::kShared || space == Space::kLocal || space == Space::kParam;
  return is_offset ? (uint64_t{0x7a} << 56) + (static_cast<uint64_t>(space) << 32) : 0;
}

constexpr Space space_of(uint64_t generic_address) {
  for (const Space space : {Space::kShared, Space::kLocal, Space::kParam}) {
    if (generic_address >> 32 == aperture_of(space) >> 32) return space;
  }
  return Space::kGlobal;
}

// Addresses that a launch may read, or may write, with no further question to the driver.
struct Window {
  uint64_t begin;
  uint64_t end;
  uint64_t base;  // The address of the storage's first byte.
  Storage* storage;
};

// The driver's side of a launch.
class GlobalMemory {
 public:
  // A window that holds the `size` bytes at `address`. Throws a Fault if there is none.
  virtual Window open(uint64_t address, size_t size, bool writes) = 0;
  // Calls Storage::forget_stamps on every allocation.
  virtual void forget_stamps() = 0;

 protected:
  ~GlobalMemory() = default;
};

class MemorySystem {
 public:
  void begin_launch(GlobalMemory& global, std::span<const std::byte> parameters, size_t threads,
                    size_t shared_bytes, size_t local_bytes);
  void begin_block();
  void pass_barrier();
  void synchronise_warp(int warp);

  void access(Space space, Access& access, int warp);

  // A short cut for the inner loops of products. If it returns false, `access` must decide.
  template <int kWords>
  bool try_load_shared(const Lanes<uint32_t>& addresses, void* values, int warp) {
    return shared_.try_load<kWords>(addresses, values, shared_bytes_, shared_order(warp));
  }

  std::span<const std::byte> parameters() const { return parameters_; }
  int64_t bank_conflicts() const { return shared_.bank_conflicts(); }
  int64_t shared_accesses() const { return shared_.accesses(); }
  int64_t global_bytes() const { return global_bytes_; }

 private:
  Stamp tick();
  Stamp now(int warp) const {
    return std::max(last_barrier_, last_warp_sync_[warp]) + warp * kWarpSize;
  }
  Ordering shared_order(int warp) const {
    return {shared_written_from_, block_began_, block_began_, last_barrier_, now(warp)};
  }
  const Window& find_window(const Access& access, int lane);

  void access_generic(Access& access, int warp);
  void access_global(const Access& access, int warp);
  void access_shared(const Access& access, int warp);
  void access_local(const Access& access, int warp);
  void access_parameters(const Access& access);

  GlobalMemory* global_ = nullptr;
  std::array<std::vector<Window>, 2> windows_;  // To read and to write.
  std::span<const std::byte> parameters_;

  int64_t global_bytes_ = 0;

  SharedMemory shared_;
  size_t shared_bytes_ = 0;

  size_t local_bytes_ = 0;  // For each thread.
  std::vector<std::byte> local_;
  std::vector<uint8_t> local_written_;

  Stamp clock_ = 0;
  Stamp launch_began_ = 0;
  Stamp block_began_ = 0;
  Stamp shared_written_from_ = 0;
  Stamp last_barrier_ = 0;
  std::array<Stamp, 32> last_warp_sync_{};
};

}  // namespace simulator
