// The bytes of an allocation or of shared memory, with a shadow that finds races and reads of what
// nothing wrote.
#pragma once

#include <cstdlib>
#include <memory>
#include <string_view>

#include "machine/access.h"
#include "machine/stamps.h"

namespace simulator {

// Each 4-byte word has the stamps of its last writer and of its readers. A word that is accessed in
// parts is split, and has them for each byte until it is next written whole.
class Storage {
 public:
  // Nothing is written at first. `space` is for messages. The bytes are its own unless `borrowed`.
  Storage(size_t size, std::string_view space, std::byte* borrowed = nullptr);

  std::byte* data() const { return data_; }

  // Carries out `access` for `lanes`, whose addresses must be aligned and, less `base`, in range.
  void access(const Access& access, LaneMask lanes, uint64_t base, const Ordering& order);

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
  void access_words(const Access& access, LaneMask lanes, uint64_t base, const Ordering& order);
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

}  // namespace simulator
