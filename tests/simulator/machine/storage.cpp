#include "machine/storage.h"

#include <algorithm>
#include <cstring>
#include <new>

#include "fault.h"

namespace simulator {
namespace {

constexpr int kFewLanes = 4;  // Up to this, lane by lane is quicker than a pass over all 32.

template <size_t kSize>
void gather(void* to, const void* from, const Lanes<uint64_t>& offsets) {
#pragma GCC unroll 8
  for (int lane = 0; lane < kWarpSize; ++lane) {
    std::memcpy(static_cast<char*>(to) + lane * kSize,
                static_cast<const char*>(from) + offsets[lane], kSize);
  }
}

template <size_t kSize>
void scatter(void* __restrict to, const void* __restrict from, const Lanes<uint64_t>& offsets) {
  // Loading for eight lanes first spares each load a wait for the address of the store before it.
  constexpr int kGroup = 8;
  for (int first = 0; first < kWarpSize; first += kGroup) {
    uint64_t group[kGroup];
    typename StampVector<kSize / kWord>::Type values[kGroup];
    for (int i = 0; i < kGroup; ++i) {
      group[i] = offsets[first + i];
      values[i] = load_stamps<kSize / kWord>(static_cast<const char*>(from) + (first + i) * kSize);
    }
    for (int i = 0; i < kGroup; ++i)
      std::memcpy(static_cast<char*>(to) + group[i], &values[i], kSize);
  }
}

std::string describe_accessor(Stamp stamp, const Ordering& order) {
  if (stamp < order.block) return "another block";
  if ((stamp & (kManyLanes | kManyWarps)) != 0) return "other threads, with no barrier between";
  return fmt::format("thread {} of the block, with no barrier between", stamp & kThreadBits);
}

[[noreturn, gnu::cold]] void fail_access(FaultKind kind, const Access& access, int lane,
                                         std::string_view space, std::string_view reason) {
  throw Fault{kind, describe(access, lane, space, reason), lane};
}

}  // namespace

// Unlike a vector, calloc leaves the pages of a large array untouched until they are used.
template <class T>
Storage::Array<T> Storage::zeros(size_t count) {
  Array<T> array(static_cast<T*>(std::calloc(std::max<size_t>(count, 1), sizeof(T))));
  if (!array) throw std::bad_alloc();
  return array;
}

Storage::Storage(size_t size, std::string_view space, std::byte* borrowed)
    : words_((size + kWord - 1) / kWord),
      space_(space),
      owned_(borrowed ? nullptr : zeros<std::byte>(size)),
      data_(borrowed ? borrowed : owned_.get()),
      writers_(zeros<Stamp>(words_)),
      readers_(zeros<Stamp>(words_)) {}

void Storage::access(const Access& access, LaneMask lanes, uint64_t base, const Ordering& order) {
  // The quick ways take what is plainly sound, and leave the rest to be judged lane by lane.
  if (access.kind != AccessKind::kAtomicStore && std::popcount(lanes) > kFewLanes) {
    if (access.size == kWord && try_words<1>(access, lanes, base, order)) return;
    if (access.size == 2 * kWord && try_words<2>(access, lanes, base, order)) return;
    if (access.size == 4 * kWord && try_words<4>(access, lanes, base, order)) return;
  }
  for_each_lane(lanes, [&](int lane) { access_lane(access, lane, base, order); });
}

template <int kWords>
bool Storage::try_words(const Access& access, LaneMask lanes, uint64_t base,
                        const Ordering& order) {
  return (lanes == kAllLanes && try_contiguous<kWords>(access, base, order)) ||
         try_scattered<kWords>(access, lanes, base, order);
}

template <int kWords>
bool Storage::try_contiguous(const Access& access, uint64_t base, const Ordering& order) {
  constexpr int kCount = kWarpSize * kWords;
  const uint64_t start = access.addresses[0];
  if (access.addresses[kWarpSize - 1] != start + (kWarpSize - 1) * kWords * kWord) return false;
  static constexpr Lanes<uint64_t> kSteps = [] {
    Lanes<uint64_t> steps{};
    for (int lane = 0; lane < kWarpSize; ++lane) steps[lane] = lane * kWords * kWord;
    return steps;
  }();
  const auto gap = [&](Chunk address, Chunk step) { return (address - step) ^ start; };
  if (or_of(gap, access.addresses, kSteps) != 0) return false;

  const Ordering at = order;  // A copy, which the stores below cannot alias.
  std::byte* data = data_ + (start - base);
  Stamp* __restrict writers = &writers_[(start - base) / kWord];
  Stamp* __restrict readers = &readers_[(start - base) / kWord];
  // The three arrays then miss the cache together, and the next warp finds its part there.
  for (size_t line = 0; line < 2 * kCount * kWord; line += 64) {
    __builtin_prefetch(data + line);
    __builtin_prefetch(writers + line / kWord);
    __builtin_prefetch(readers + line / kWord);
  }
  const auto me = [&](unsigned word) { return at.now + word / kWords; };
  int sound = 1;
  if (access.writes()) {
#pragma GCC unroll 1
    for (unsigned i = 0; i < kCount; ++i) {
      sound &= at.is_past(writers[i], me(i)) & at.is_past(readers[i], me(i));
    }
    if (!sound) return false;
    for (unsigned i = 0; i < kCount; ++i) writers[i] = me(i);
    std::memcpy(data, access.values, kCount * kWord);
  } else {
#pragma GCC unroll 1
    for (unsigned i = 0; i < kCount; ++i) sound &= at.is_visible(writers[i], me(i));
    if (!sound) return false;
#pragma GCC unroll 1
    for (unsigned i = 0; i < kCount; ++i) readers[i] = at.add_reader(readers[i], me(i));
    std::memcpy(access.values, data, kCount * kWord);
  }
  return true;
}

template <int kWords>
bool Storage::try_scattered(const Access& access, LaneMask lanes, uint64_t base,
                            const Ordering& order) {
  constexpr int kCount = kWarpSize * kWords;
  constexpr size_t kSize = kWords * kWord;
  const Ordering at = order;  // A copy, which the stores below cannot alias.

  // An inactive lane repeats the first active one, so that the loops need no mask.
  const int first = first_lane(lanes);
  Lanes<uint64_t> offsets;
  alignas(32) Stamp me[kCount];
  for (int lane = 0; lane < kWarpSize; ++lane) {
    offsets[lane] = access.addresses[lane] - base;
    for (int i = 0; i < kWords; ++i) me[lane * kWords + i] = at.now + lane;
  }
  for_each_lane(~lanes, [&](int lane) {
    offsets[lane] = offsets[first];
    std::fill_n(me + lane * kWords, kWords, at.now + first);
  });

  alignas(32) Stamp writers[kCount];
  alignas(32) Stamp readers[kCount];
  gather<kSize>(writers, writers_.get(), offsets);
  gather<kSize>(readers, readers_.get(), offsets);
  alignas(32) Stamp seen[kCount];  // After a scatter, it shows which lanes shared a word.
  int sound = 1;
  if (access.writes()) {
#pragma GCC unroll 1
    for (int i = 0; i < kCount; ++i)
      sound &= at.is_past(writers[i], me[i]) & at.is_past(readers[i], me[i]);
    if (!sound) return false;
    scatter<kSize>(writers_.get(), me, offsets);
    gather<kSize>(seen, writers_.get(), offsets);
    if (std::memcmp(seen, me, sizeof me) != 0) return false;
    if (lanes == kAllLanes) {
      scatter<kSize>(data_, access.values, offsets);
    } else {
      for_each_lane(lanes, [&, data = data_, values = access.values](int lane) {
        std::memcpy(data + offsets[lane], values + lane * kSize, kSize);
      });
    }
    return true;
  }

  Stamp changes = 0;
#pragma GCC unroll 1
  for (int i = 0; i < kCount; ++i) {
    sound &= at.is_visible(writers[i], me[i]);
    const Stamp stamp = at.add_reader(readers[i], me[i]);
    changes |= stamp ^ readers[i];
    readers[i] = stamp;
  }
  if (!sound) return false;
  // Lanes outside `lanes` may already hold what they loaded from elsewhere.
  if (lanes == kAllLanes) {
    gather<kSize>(access.values, data_, offsets);
  } else {
    for_each_lane(lanes, [&](int lane) {
      std::memcpy(access.values + lane * kSize, data_ + offsets[lane], kSize);
    });
  }
  if (changes == 0) return true;
  scatter<kSize>(readers_.get(), readers, offsets);
  gather<kSize>(seen, readers_.get(), offsets);
  if (std::memcmp(seen, readers, sizeof seen) == 0) return true;
  for (int i = 0; i < kCount; ++i) {
    if (seen[i] != readers[i])
      readers_[offsets[i / kWords] / kWord + i % kWords] = seen[i] | kManyLanes;
  }
  return true;
}

void Storage::access_lane(const Access& access, int lane, uint64_t base, const Ordering& order) {
  const size_t offset = access.addresses[lane] - base;
  const size_t size = access.size;
  for (size_t word = offset / kWord; word * kWord < offset + size; ++word) {
    if (size >= kWord && writers_[word] != kSplit) {
      check(access, lane, order, writers_[word], readers_[word]);
      continue;
    }
    ByteStamps* bytes = split(word) + offset % kWord;
    for (size_t i = 0; i < std::min(size, kWord); ++i) {
      check(access, lane, order, bytes[i].writer, bytes[i].readers);
    }
    if (size >= kWord && access.kind == AccessKind::kStore) writers_[word] = order.now + lane;
  }
  std::byte* value = access.values + lane * size;
  if (access.writes()) {
    std::copy_n(value, size, data_ + offset);
  } else {
    std::copy_n(data_ + offset, size, value);
  }
}

void Storage::check(const Access& access, int lane, const Ordering& order, Stamp& writer,
                    Stamp& readers) const {
  const Stamp me = order.now + lane;
  if (writer < order.written_from) {
    if (!access.writes()) {
      fail_access(FaultKind::kUnwrittenRead, access, lane, space_, "which nothing has written");
    }
    writer = order.written_from;  // Lets an atomic store count as a write that races with none.
  } else if (order.is_concurrent(writer, me)) {
    fail_access(FaultKind::kRace, access, lane, space_,
                "after a write by " + describe_accessor(writer, order));
  }
  if (access.kind != AccessKind::kStore) {
    readers = order.add_reader(readers, me);
  } else if (order.is_concurrent(readers, me)) {
    fail_access(FaultKind::kRace, access, lane, space_,
                "after a read or an atomic by " + describe_accessor(readers, order));
  } else {
    writer = me;
  }
}

Storage::ByteStamps* Storage::split(size_t word) {
  if (!bytes_) bytes_ = zeros<ByteStamps>(words_ * kWord);
  ByteStamps* bytes = &bytes_[word * kWord];
  if (writers_[word] != kSplit) {
    std::fill_n(bytes, kWord, ByteStamps{writers_[word], readers_[word]});
    writers_[word] = kSplit;
    readers_[word] = kUnwritten;
  }
  return bytes;
}

void Storage::set_written(size_t begin, size_t end, bool written) {
  const Stamp stamp = written ? kLongAgo : kUnwritten;
  for (; begin < end && begin % kWord != 0; ++begin) split(begin / kWord)[begin % kWord] = {stamp};
  for (; begin < end && end % kWord != 0; --end) split(end / kWord)[end % kWord - 1] = {stamp};
  if (begin < end) std::fill_n(&writers_[begin / kWord], (end - begin) / kWord, stamp);
}

bool Storage::is_written(size_t offset) const {
  const Stamp writer = writers_[offset / kWord];
  return (writer == kSplit ? bytes_[offset].writer : writer) != kUnwritten;
}

size_t Storage::end_of_run(size_t begin, size_t limit) const {
  const bool written = is_written(begin);
  while (begin < limit && is_written(begin) == written) {
    begin = writers_[begin / kWord] == kSplit ? begin + 1 : (begin / kWord + 1) * kWord;
  }
  return std::min(begin, limit);
}

void Storage::forget_stamps(Stamp written_from) {
  const auto forget = [&](Stamp& writer, Stamp& readers) {
    // Zeros are left alone, so that pages that were never used stay unallocated.
    if (writer != kUnwritten) writer = writer >= written_from ? kLongAgo : kUnwritten;
    if (readers != kUnwritten) readers = kUnwritten;
  };
  for (size_t word = 0; word < words_; ++word) {
    if (writers_[word] != kSplit) {
      forget(writers_[word], readers_[word]);
      continue;
    }
    for (size_t i = word * kWord; i < (word + 1) * kWord; ++i) {
      forget(bytes_[i].writer, bytes_[i].readers);
    }
  }
}

}  // namespace simulator
