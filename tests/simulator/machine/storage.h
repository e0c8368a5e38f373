// The bytes of an allocation or of shared memory, with a shadow that finds races and reads of what
// nothing wrote.
#pragma once

#include <cstdlib>
#include <memory>
#include <string_view>

#include "machine/access.h"
#include "machine/stamps.h"

namespace simulator {

inline constexpr size_t kWord = 4;

// Each word has the stamps of its last writer and of its readers. A word that is accessed in
// parts is split, and has them for each byte until it is next written whole.
class Storage {
 public:
  // Nothing is written at first. `space` is for messages. The bytes are its own unless `borrowed`.
  Storage(size_t size, std::string_view space, std::byte* borrowed = nullptr);

  std::byte* data() const { return data_; }

  // Carries out `access` for `lanes`, whose addresses must be aligned and, less `base`, in range.
  void access(const Access& access, LaneMask lanes, uint64_t base, const Ordering& order);

  // Loads from `origin` plus `offsets`, in all lanes, if every word was written before the last
  // barrier. The caller answers for the readers' stamps.
  template <int kWords>
  bool try_load_unstamped(void* values, size_t origin, const Lanes<int32_t>& offsets,
                          const Ordering& order) const;

  // For copies, which are ordered by streams and not by stamps.
  void set_written(size_t begin, size_t end, bool written);
  bool is_written(size_t offset) const;
  // The end of the bytes from `begin` that are all written or all unwritten.
  size_t end_of_run(size_t begin, size_t limit) const;

  // Forgets when and by whom, so that the clock can start again.
  void forget_stamps(Stamp written_from);

 private:
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };
  template <class T>
  using Array = std::unique_ptr<T[], Free>;

  struct ByteStamps {
    Stamp writer;
    Stamp readers;
  };

  template <class T>
  static Array<T> zeros(size_t count);

  template <int kWords>
  bool try_contiguous(const Access& access, uint64_t base, const Ordering& order);
  template <int kWords>
  bool try_scattered(const Access& access, LaneMask lanes, uint64_t base, const Ordering& order);
  template <int kWords>
  bool try_words(const Access& access, LaneMask lanes, uint64_t base, const Ordering& order);
  void access_lane(const Access& access, int lane, uint64_t base, const Ordering& order);
  void check(const Access& access, int lane, const Ordering& order, Stamp& writer,
             Stamp& readers) const;
  ByteStamps* split(size_t word);

  size_t words_;
  std::string_view space_;
  Array<std::byte> owned_;
  std::byte* data_;
  Array<Stamp> writers_;
  Array<Stamp> readers_;
  Array<ByteStamps> bytes_;  // Made at the first split.
};

template <int kWords>
[[gnu::always_inline]] inline bool Storage::try_load_unstamped(void* values, size_t origin,
                                                               const Lanes<int32_t>& offsets,
                                                               const Ordering& order) const {
  const std::byte* const data = data_ + origin;
  const auto* const writers = reinterpret_cast<const std::byte*>(writers_.get()) + origin;
  const Stamp written_from = order.written_from;
  // Two maxima, so that neither chain of comparisons is longer than the loads take.
  typename StampVector<kWords>::Type latest[2]{};
#pragma GCC unroll 32
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const ptrdiff_t offset = offsets[lane];
    const auto age = load_stamps<kWords>(writers + offset) - written_from;
    latest[lane % 2] = latest[lane % 2] < age ? age : latest[lane % 2];
    std::memcpy(static_cast<std::byte*>(values) + lane * sizeof age, data + offset, sizeof age);
  }
  const Stamp limit = order.barrier - written_from;
  return holds_for_all((latest[0] < limit) & (latest[1] < limit));
}

}  // namespace simulator
