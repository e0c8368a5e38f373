// The decoder's reading and writing of a statement's operands.

#include "decode/decoder.h"
#include "decode/lanewise.h"
#include "decode/opcodes.h"
#include "fault.h"

namespace simulator {

Value Decoder::address_of(const Symbol& symbol, uint64_t offset, bool wide) {
  if (symbol.address != kDynamicShared) return constant(symbol.address + offset, wide);
  // It follows the static variables, which are not all known yet.
  const Handler dynamic_shared = [](Warp& warp, const Instruction& instruction) {
    Lanes<uint32_t> addresses;
    addresses.fill(warp.kernel().dynamic_shared_offset + instruction.immediate);
    warp.set(instruction.operands[0], addresses);
  };
  const Value address = apply({dynamic_shared, false}, {}, static_cast<int32_t>(offset));
  return wide ? widen(*this, address, false) : address;
}

Value Decoder::read(const Argument& argument, Type type) {
  if (argument.kind == Argument::kNumber) {
    if (type == kPred) return constant(argument.number != 0 ? ~0U : 0);
    return constant(argument.number, type.is_wide());
  }
  if (argument.kind != Argument::kName) fail(FaultKind::kInvalidPtx, "expected a scalar operand");
  if (const std::optional<Value> special = read_special_register(*this, argument.name)) {
    return type.is_wide() ? widen(*this, *special, false) : *special;
  }
  const Symbol& symbol = find(argument.name);
  if (!symbol.value) return address_of(symbol, argument.number, type.is_wide());
  const Value value = *symbol.value;
  if (type.is_wide() && !value.wide) {
    fail(FaultKind::kInvalidPtx, "{} has fewer than 64 bits", argument.name);
  }
  if (argument.negated) return invert(*this, value);
  return value.wide && !type.is_wide() ? narrow(*this, value) : value;
}

Value Decoder::read_extended(const Argument& argument, Type type) {
  return extend(*this, read(argument, type), type);
}

void Decoder::write(const Argument& argument, Type type, Value value) {
  if (argument.name == "_") return;
  const std::optional<Value> destination = find(argument.name).value;
  if (!destination || (value.wide && !destination->wide)) {
    fail(FaultKind::kInvalidPtx, "{} is no register that can hold the result", argument.name);
  }
  if (destination->wide && !value.wide) value = widen(*this, value, type.is_signed());
  assign(*destination, value);
}

Address Decoder::address(const Argument& argument, Space space) {
  if (argument.kind != Argument::kAddress) fail(FaultKind::kInvalidPtx, "expected an address");
  if (argument.name.empty()) return {space, constant(argument.number, true), 0};
  const Symbol& symbol = find(argument.name);
  if (!symbol.value) {
    Address address{symbol.space, address_of(symbol, argument.number, true), 0, symbol.is_argument};
    if (symbol.space == Space::kParam) address.parameter_offset = symbol.address + argument.number;
    return address;
  }
  const auto offset = static_cast<int32_t>(argument.number);
  if (offset == static_cast<int64_t>(argument.number)) return {space, *symbol.value, offset};
  const Operation add = on_bits<2>(symbol.value->wide, [](auto a, auto b) { return a + b; });
  return {space, apply(add, {*symbol.value, constant(argument.number, symbol.value->wide)}), 0};
}

}  // namespace simulator
