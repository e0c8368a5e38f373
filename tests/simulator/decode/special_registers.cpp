// The registers that tell a thread where it is.

#include "decode/opcodes.h"
#include "machine/warp.h"

namespace simulator {
namespace {

void read_thread_index(Warp& warp, const Instruction& instruction) {
  warp.set(instruction.operands[0], warp.thread_index(instruction.immediate));
}

template <Dim3 BlockContext::*kField>
void read_dimension(Warp& warp, const Instruction& instruction) {
  Lanes<uint32_t> values;
  values.fill((warp.block().*kField)[instruction.immediate]);
  warp.set(instruction.operands[0], values);
}

void read_lane_index(Warp& warp, const Instruction& instruction) {
  Lanes<uint32_t> values;
  for (int lane = 0; lane < kWarpSize; ++lane) values[lane] = lane;
  warp.set(instruction.operands[0], values);
}

}  // namespace

std::optional<Value> read_special_register(Builder& builder, std::string_view name) {
  if (name == "WARP_SZ") return builder.constant(kWarpSize);
  if (name == "%laneid") return builder.apply({read_lane_index, false}, {});
  if (name.size() < 3 || name[name.size() - 2] != '.') return std::nullopt;
  const int axis = name.back() - 'x';
  name.remove_suffix(2);
  const Handler handler = name == "%tid"      ? read_thread_index
                          : name == "%ntid"   ? read_dimension<&BlockContext::block_size>
                          : name == "%ctaid"  ? read_dimension<&BlockContext::block_index>
                          : name == "%nctaid" ? read_dimension<&BlockContext::grid_size>
                                              : nullptr;
  if (!handler || axis < 0 || axis > 2) return std::nullopt;
  return builder.apply({handler, false}, {}, axis);
}

}  // namespace simulator
