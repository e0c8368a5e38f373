#include "core/pages.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstddef>
#include <mutex>
#include <vector>

#include "core/arithmetic.h"

namespace plait {
namespace {

constexpr int64_t kHugePage = int64_t{2} << 20;
/// Below this, huge pages would waste too much of the block.
constexpr int64_t kHugeBlock = 2 * kHugePage;
/// As much as is in use may be kept, which serves a step that replaces all its weights, or this.
constexpr int64_t kAlwaysSpared = int64_t{256} << 20;

/// Eight lengths for each power of two, so that blocks of nearly one size can replace each other.
int64_t length_for(int64_t bytes) {
  return round_up(bytes, std::max<int64_t>(std::bit_floor<uint64_t>(bytes) / 8, 64 << 10));
}

void* map_fresh(int64_t bytes, int64_t length) {
  const int64_t slack = bytes >= kHugeBlock ? kHugePage : 0;
  void* whole =
      mmap(nullptr, length + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (whole == MAP_FAILED) return nullptr;
  if (slack == 0) return whole;
  const auto skipped = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(whole) % kHugePage);
  std::byte* data = static_cast<std::byte*>(whole) + skipped;
  if (skipped > 0) munmap(whole, skipped);
  munmap(data + length, slack - skipped);
#ifdef MADV_HUGEPAGE
  madvise(data, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
  return data;
}

/// Lets the system take the pages whenever it is short of memory. Until then they stay mapped.
bool offer_back([[maybe_unused]] void* data, [[maybe_unused]] int64_t length) {
#ifdef MADV_FREE
  return madvise(data, length, MADV_FREE) == 0;
#else
  return false;
#endif
}

using Clock = std::chrono::steady_clock;

class Spares {
 public:
  /// Null if it has none of that length, and has then made room for one.
  void* take(int64_t length) {
    const std::lock_guard lock(mutex_);
    most_in_use_ = std::max(most_in_use_, in_use_ += length);
    const auto found = std::find_if(blocks_.rbegin(), blocks_.rend(),
                                    [&](const Spare& block) { return block.length == length; });
    if (found == blocks_.rend()) {
      if (length == last_refused_) recurring_ = length;
      shrink_to(most_in_use_ + most_in_use_ / 32 - in_use_);
      return nullptr;
    }
    void* data = found->data;
    blocks_.erase(std::next(found).base());
    spare_ -= length;
    return data;
  }

  void give(void* data, int64_t length) {
    const std::lock_guard lock(mutex_);
    in_use_ -= length;
    if (data == nullptr) return;
    const int64_t most = std::max(kAlwaysSpared, in_use_);
    const bool is_kept = length <= most || (length == recurring_ && offer_back(data, length));
    if (!is_kept) {
      last_refused_ = length;
      munmap(data, length);
      return shrink_to(most);
    }
    try {
      blocks_.push_back({data, length, Clock::now()});
    } catch (const std::bad_alloc&) {
      // Destructors call this, so it must not throw.
      munmap(data, length);
      return;
    }
    spare_ += length;
    const bool has_recurring = std::ranges::count(blocks_, recurring_, &Spare::length) > 0;
    shrink_to(most + (has_recurring ? recurring_ : 0));
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    shrink_to(0);
  }

  void release_older_than(Clock::duration age) {
    const std::lock_guard lock(mutex_);
    const Clock::time_point limit = Clock::now() - age;
    int64_t recent = 0;
    for (const Spare& block : blocks_) recent += block.since > limit ? block.length : 0;
    shrink_to(recent);
  }

  /// Never destroyed, since arrays may be freed after main. A child of `fork` gets it unlocked.
  static Spares& instance() {
    static Spares* const spares = [] {
      pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                     [] { instance().mutex_.unlock(); });
      return new Spares;
    }();
    return *spares;
  }

 private:
  struct Spare {
    void* data;
    int64_t length;
    Clock::time_point since;
  };

  void shrink_to(int64_t bytes) {
    auto kept = blocks_.begin();
    for (; spare_ > bytes; ++kept) {
      munmap(kept->data, kept->length);
      spare_ -= kept->length;
    }
    blocks_.erase(blocks_.begin(), kept);
  }

  std::mutex mutex_;
  /// The oldest first.
  std::vector<Spare> blocks_;
  int64_t spare_ = 0;
  int64_t in_use_ = 0;
  int64_t most_in_use_ = 0;
  /// Lengths too large to be kept. One that is wanted again, such as that of a training step's
  /// arena, is kept all the same: clearing its pages anew would add a sixth to each step.
  int64_t last_refused_ = 0;
  int64_t recurring_ = 0;
};

}  // namespace

void* map_pages(int64_t bytes) {
  const int64_t length = length_for(bytes);
  void* data = Spares::instance().take(length);
  if (data == nullptr) data = map_fresh(bytes, length);
  if (data == nullptr) {
    // The spare blocks count against a limit on the address space.
    Spares::instance().clear();
    data = map_fresh(bytes, length);
  }
  if (data == nullptr) Spares::instance().give(nullptr, length);
  return data;
}

void release_idle_pages() { Spares::instance().release_older_than(std::chrono::seconds(1)); }

void lock_pages_during_forks() { Spares::instance(); }

void unmap_pages(void* data, int64_t bytes) { Spares::instance().give(data, length_for(bytes)); }

}  // namespace plait
