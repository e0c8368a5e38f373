// How an instruction that touches memory carries its address.
#pragma once

#include "decode/decoder.h"
#include "machine/warp.h"

namespace simulator {

// It travels in the instruction's `immediate`, and is followed by two inputs: the base of the
// address and a constant that holds the offset.
struct AccessMode {
  Space space;
  AccessKind kind;
  bool has_wide_base;
  uint8_t size;

  static int32_t encode(const Address& address, AccessKind kind, int size) {
    return std::bit_cast<int32_t>(
        AccessMode{address.space, kind, address.base.wide, static_cast<uint8_t>(size)});
  }
  static AccessMode of(const Instruction& instruction) {
    return std::bit_cast<AccessMode>(instruction.immediate);
  }
};

// `address` points at the operands of the base and the offset.
inline void prepare_access(Access& access, const Warp& warp, AccessMode mode,
                           const Operand* address, void* values) {
  access.lanes = warp.active();
  access.size = mode.size;
  access.kind = mode.kind;
  access.values = static_cast<std::byte*>(values);
  const int32_t offset = warp.at<int32_t>(address[1])[0];
  if (mode.has_wide_base) {
    const Lanes<uint64_t>& base = warp.at<uint64_t>(address[0]);
    for (int lane = 0; lane < kWarpSize; ++lane) access.addresses[lane] = base[lane] + offset;
  } else {
    const Lanes<uint32_t>& base = warp.at<uint32_t>(address[0]);
    for (int lane = 0; lane < kWarpSize; ++lane) access.addresses[lane] = base[lane] + offset;
  }
}

// Loads `kSize` bytes for each active lane.
template <int kSize>
[[gnu::always_inline]] inline void load(Warp& warp, AccessMode mode, const Operand* address,
                                        void* values) {
  if constexpr (kSize >= kWord) {
    if (mode.space == Space::kShared && warp.active() == kAllLanes) {
      // A shared address has 32 bits, whatever register holds it.
      Lanes<uint32_t> addresses;
      const int32_t offset = warp.at<int32_t>(address[1])[0];
      const auto add_offset = [&](const auto& bases) {
        for (int lane = 0; lane < kWarpSize; ++lane)
          addresses[lane] = static_cast<uint32_t>(bases[lane]) + offset;
      };
      mode.has_wide_base ? add_offset(warp.at<uint64_t>(address[0]))
                         : add_offset(warp.at<uint32_t>(address[0]));
      if (warp.block().memory.try_load_shared<kSize / kWord>(addresses, values, warp.index()))
        return;
    }
  }
  Access access;
  prepare_access(access, warp, mode, address, values);
  warp.access(mode.space, access);
}

}  // namespace simulator
