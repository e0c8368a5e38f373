#include "machine/storage.h"

#include <algorithm>
#include <cstring>
#include <new>

#include "fault.h"

namespace simulator {
namespace {

constexpr size_t kWord = 4;

template <int kCount>
struct StampVector {
  using Type [[gnu::vector_size(kCount * sizeof(Stamp))]] = Stamp;
};
template <>
struct StampVector<1> {
  using Type = Stamp;
};

template <int kCount>
auto load_stamps(const Stamp* from) {
  typename StampVector<kCount>::Type stamps;
  std::memcpy(&stamps, from, sizeof stamps);
  return stamps;
}

// Of a comparison of stamps or of vectors of them.
template <class Condition>
bool holds_for_all(Condition condition) {
  if constexpr (sizeof condition <= sizeof(Stamp)) {
    return condition;
  } else {
    uint64_t all = ~uint64_t{0};
    for (const uint64_t part :
         std::bit_cast<std::array<uint64_t, sizeof condition / 8>>(condition)) {
      all &= part;
    }
    return all == ~uint64_t{0};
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
  if (access.size < static_cast<int>(kWord) || access.kind == AccessKind::kAtomicStore) {
    for_each_lane(lanes, [&](int lane) { access_lane(access, lane, base, order); });
  } else if (access.size == kWord) {
    access_words<1>(access, lanes, base, order);
  } else if (access.size == 2 * kWord) {
    access_words<2>(access, lanes, base, order);
  } else {
    access_words<4>(access, lanes, base, order);
  }
}

// A whole warp's coalesced access, when it is plainly sound. Otherwise this changes nothing.
template <int kWords>
bool Storage::try_contiguous(const Access& access, uint64_t base, const Ordering& order) {
  constexpr int kCount = kWarpSize * kWords;
  const uint64_t start = access.addresses[0];
  if (access.addresses[kWarpSize - 1] != start + (kWarpSize - 1) * kWords * kWord) return false;
  uint64_t gaps = 0;
#pragma GCC unroll 1
  for (uint64_t lane = 0; lane < kWarpSize; ++lane) {
    gaps |= access.addresses[lane] ^ (start + lane * kWords * kWord);
  }
  if (gaps != 0) return false;

  const Ordering at = order;  // A copy, which the stores below cannot alias.
  std::byte* data = data_ + (start - base);
  Stamp* __restrict writers = &writers_[(start - base) / kWord];
  Stamp* __restrict readers = &readers_[(start - base) / kWord];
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
void Storage::access_words(const Access& access, LaneMask lanes, uint64_t base,
                           const Ordering& order) {
  if (lanes == kAllLanes && try_contiguous<kWords>(access, base, order)) return;

  // Copies, which the stores below cannot alias.
  const Ordering at = order;
  std::byte* const data = data_;
  std::byte* const values = access.values;
  Stamp* const writers = writers_.get();
  Stamp* const readers = readers_.get();

  using Stamps = typename StampVector<kWords>::Type;
  constexpr size_t kSize = sizeof(Stamps);
  LaneMask doubtful = 0;
  if (access.writes()) {
    for_each_lane(lanes, [&](int lane) {
      const size_t word = (access.addresses[lane] - base) / kWord;
      const Stamps me = Stamps{} + (at.now + lane);
      if (!holds_for_all(at.is_past(load_stamps<kWords>(writers + word), me) &
                         at.is_past(load_stamps<kWords>(readers + word), me))) {
        doubtful |= kLaneBit[lane];
        return;
      }
      std::memcpy(writers + word, &me, kSize);
      std::memcpy(data + word * kWord, values + lane * kSize, kSize);
    });
  } else {
    for_each_lane(lanes, [&](int lane) {
      const size_t word = (access.addresses[lane] - base) / kWord;
      const Stamps me = Stamps{} + (at.now + lane);
      if (!holds_for_all(at.is_visible(load_stamps<kWords>(writers + word), me))) {
        doubtful |= kLaneBit[lane];
        return;
      }
      const Stamps stamps = at.add_reader(load_stamps<kWords>(readers + word), me);
      std::memcpy(readers + word, &stamps, kSize);
      std::memcpy(values + lane * kSize, data + word * kWord, kSize);
    });
  }
  for_each_lane(doubtful, [&](int lane) { access_lane(access, lane, base, order); });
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
