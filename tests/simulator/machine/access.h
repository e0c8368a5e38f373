// What the lanes of a warp ask of memory in one instruction.
#pragma once

#include <cstddef>
#include <string>
#include <type_traits>

#include "fault.h"
#include "machine/lanes.h"

namespace simulator {

inline constexpr int kMaxAccessBytes = 16;

enum class AccessKind : uint8_t {
  kLoad,
  kStore,
  // An atomic or volatile access races only with a plain store, as a load does. So a loop of
  // compare-and-swap may begin with a plain load, and a flag may be read while it is being raised.
  kAtomicLoad,
  kAtomicStore,
  kArgumentLoad,  // Of a call's argument or result, whose padding nothing writes.
};

struct Access {
  Lanes<uint64_t> addresses;
  LaneMask lanes;
  int size;  // A power of two.
  AccessKind kind;
  std::byte* values;  // `size` bytes for each of the 32 lanes, in use or not.

  bool writes() const { return kind == AccessKind::kStore || kind == AccessKind::kAtomicStore; }
};

// Opens a fault's message.
inline std::string describe(const Access& access, int lane, std::string_view space,
                            std::string_view reason) {
  return fmt::format("a {}-byte {} at {:#x} of {} memory, {}", access.size,
                     access.writes() ? "write" : "read", access.addresses[lane], space, reason);
}

// Gives `visit` the size of an access as a constant, so that its copies are single moves.
template <class F>
void with_constant_size(int size, F visit) {
  switch (size) {
    case 1: return visit(std::integral_constant<size_t, 1>());
    case 2: return visit(std::integral_constant<size_t, 2>());
    case 4: return visit(std::integral_constant<size_t, 4>());
    case 8: return visit(std::integral_constant<size_t, 8>());
    default: return visit(std::integral_constant<size_t, kMaxAccessBytes>());
  }
}

}  // namespace simulator
