// Loads, stores, atomics, asynchronous copies, and conversions of addresses.

#include <algorithm>
#include <cstring>

#include "decode/addressing.h"
#include "decode/lanewise.h"
#include "decode/opcodes.h"
#include "fault.h"

namespace simulator {
namespace {

template <class T>
using RegisterFor = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

// Outputs: the elements. Inputs: the address.
template <class T, int kCount>
struct Load {
  static void run(Warp& warp, const Instruction& instruction) {
    alignas(32) T values[kWarpSize * kCount];
    load<sizeof(T) * kCount>(warp, AccessMode::of(instruction), &instruction.operands[kCount],
                             values);
    if constexpr (kCount == 1 && sizeof(T) >= 4) {
      return warp.set(instruction.operands[0], reinterpret_cast<const Lanes<T>&>(values));
    }
    Lanes<RegisterFor<T>> elements[kCount];
    for (int lane = 0; lane < kWarpSize; ++lane) {
      for (int i = 0; i < kCount; ++i) elements[i][lane] = values[lane * kCount + i];
    }
    for (int i = 0; i < kCount; ++i) warp.set(instruction.operands[i], elements[i]);
  }
};

// Inputs: the elements, then the address.
template <class T, int kCount>
struct Store {
  static void run(Warp& warp, const Instruction& instruction) {
    const RegisterFor<T>* elements[kCount];
    for (int i = 0; i < kCount; ++i) {
      elements[i] = warp.at<RegisterFor<T>>(instruction.operands[i]).data();
    }
    alignas(32) T values[kWarpSize * kCount];
    for (int lane = 0; lane < kWarpSize; ++lane) {
      for (int i = 0; i < kCount; ++i)
        values[lane * kCount + i] = static_cast<T>(elements[i][lane]);
    }
    const AccessMode mode = AccessMode::of(instruction);
    Access access;
    prepare_access(access, warp, mode, &instruction.operands[kCount], values);
    warp.access(mode.space, access);
  }
};

template <template <class, int> class Transfer, class T>
Handler transfer_of(int count) {
  return count == 1   ? Transfer<T, 1>::run
         : count == 2 ? Transfer<T, 2>::run
                      : Transfer<T, std::min<int>(4, kMaxAccessBytes / sizeof(T))>::run;
}

template <template <class, int> class Transfer>
Handler transfer_of(Type type, int count) {
  switch (type.bits) {
    case 8: return transfer_of<Transfer, uint8_t>(count);
    case 16: return transfer_of<Transfer, uint16_t>(count);
    case 32: return transfer_of<Transfer, uint32_t>(count);
    default: return transfer_of<Transfer, uint64_t>(count);
  }
}

// The decoder has checked the offset, which is the `immediate`.
template <class T>
void load_parameter(Warp& warp, const Instruction& instruction) {
  T value;
  std::memcpy(&value, warp.block().memory.parameters().data() + instruction.immediate,
              sizeof value);
  Lanes<RegisterFor<T>> values;
  values.fill(value);
  warp.set(instruction.operands[0], values);
}

Operation parameter_load(Type type) {
  switch (type.bits) {
    case 8: return {load_parameter<uint8_t>, false};
    case 16: return {load_parameter<uint16_t>, false};
    case 32: return {load_parameter<uint32_t>, false};
    default: return {load_parameter<uint64_t>, true};
  }
}

// One thread runs at a time, so caches and scopes change nothing. Returns whether it is atomic.
bool take_consistency(Statement& statement) {
  statement.take_one_of({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  statement.take_one_of({"cta", "gpu", "sys"});
  statement.take_one_of({"nc", "weak"});
  statement.drop_with_prefix("L1::");
  statement.drop_with_prefix("L2::");
  return statement.take_one_of({"volatile", "relaxed", "acquire", "release", "acq_rel"}) >= 0;
}

int take_vector_length(Statement& statement, Type type) {
  const int count = 1 << (statement.take_one_of({"v2", "v4"}) + 1);
  if (count * type.bytes() > kMaxAccessBytes) statement.reject();
  return count;
}

void lower_ld(Decoder& decoder, Statement& statement) {
  const Type type = statement.take_type();
  const int count = take_vector_length(statement, type);
  const int size = count * type.bytes();
  const bool is_atomic = take_consistency(statement);
  const Address address = decoder.address(statement[1], statement.take_space());
  const auto write = [&](int i, Value value) {
    decoder.write(statement.item(0, i, count), type,
                  type.is_signed() ? extend(decoder, value, type) : value);
  };

  const std::optional<size_t> offset = address.parameter_offset;
  if (offset && *offset % size == 0 && *offset < decoder.parameter_bytes() &&
      *offset + size <= decoder.parameter_bytes()) {
    for (int i = 0; i < count; ++i) {
      write(i, decoder.apply(parameter_load(type), {}, *offset + i * type.bytes()));
    }
    return;
  }
  const AccessKind kind = address.is_argument ? AccessKind::kArgumentLoad
                          : is_atomic         ? AccessKind::kAtomicLoad
                                              : AccessKind::kLoad;
  std::vector<Value> elements(count);
  for (Value& element : elements) element = decoder.temporary(type.is_wide());
  decoder.emit(transfer_of<Load>(type, count), elements,
               std::array{address.base, decoder.constant(address.offset)},
               AccessMode::encode(address, kind, size));
  for (int i = 0; i < count; ++i) write(i, elements[i]);
}

void lower_st(Decoder& decoder, Statement& statement) {
  const Type type = statement.take_type();
  const int count = take_vector_length(statement, type);
  const AccessKind kind =
      take_consistency(statement) ? AccessKind::kAtomicStore : AccessKind::kStore;
  const Address address = decoder.address(statement[0], statement.take_space());
  std::vector<Value> inputs(count);
  for (int i = 0; i < count; ++i) inputs[i] = decoder.read(statement.item(1, i, count), type);
  inputs.insert(inputs.end(), {address.base, decoder.constant(address.offset)});
  decoder.emit(transfer_of<Store>(type, count), {}, inputs,
               AccessMode::encode(address, kind, count * type.bytes()));
}

enum class Atomic { kAdd, kAnd, kOr, kXor, kExchange, kSwap, kIncrement, kDecrement, kMin, kMax };

template <class T>
T combine_atomically(Atomic operation, T old, T b, T c) {
  using Bits = std::make_unsigned_t<T>;
  switch (operation) {
    case Atomic::kAdd: return Bits(old) + Bits(b);
    case Atomic::kAnd: return old & b;
    case Atomic::kOr: return old | b;
    case Atomic::kXor: return old ^ b;
    case Atomic::kExchange: return b;
    case Atomic::kSwap: return old == b ? c : old;
    case Atomic::kIncrement: return old >= b ? 0 : Bits(old) + 1;
    case Atomic::kDecrement: return old == 0 || old > b ? b : Bits(old) - 1;
    case Atomic::kMin: return std::min(old, b);
    case Atomic::kMax: return std::max(old, b);
  }
  return old;
}

// Output: the old value. Inputs: b, c, the operation, then the address.
template <class T>
void run_atomic(Warp& warp, const Instruction& instruction) {
  const auto& operands = instruction.operands;
  const AccessMode mode = AccessMode::of(instruction);
  const Atomic operation = warp.at<Atomic>(operands[3])[0];
  Lanes<T> values;
  Lanes<T> old{};
  Access access;
  prepare_access(access, warp, mode, &operands[4], values.data());
  for_each_lane(warp.active(), [&](int lane) {
    access.lanes = kLaneBit[lane];
    access.kind = AccessKind::kAtomicLoad;
    warp.access(mode.space, access);
    old[lane] = values[lane];
    values[lane] = combine_atomically(operation, old[lane], warp.at<T>(operands[1])[lane],
                                      warp.at<T>(operands[2])[lane]);
    access.kind = AccessKind::kAtomicStore;
    warp.access(mode.space, access);
  });
  warp.set(operands[0], old);
}

// `red` is `atom` with no result. Floats are refused, since their sum would depend on the order.
void lower_atomic(Decoder& decoder, Statement& statement) {
  const Type type = statement.take_type();
  if (type.is_floating() || type.bits < 32) statement.reject();
  take_consistency(statement);
  const int operation = statement.require_one_of(
      {"add", "and", "or", "xor", "exch", "cas", "inc", "dec", "min", "max"});
  const int first = statement.opcode() == "atom" ? 1 : 0;
  const Address address = decoder.address(statement[first], statement.take_space());
  const Value b = decoder.read(statement[first + 1], type);
  const Value c = Atomic(operation) == Atomic::kSwap ? decoder.read(statement[first + 2], type) : b;
  const Handler handler = type.is_wide()
                              ? (type.is_signed() ? run_atomic<int64_t> : run_atomic<uint64_t>)
                              : (type.is_signed() ? run_atomic<int32_t> : run_atomic<uint32_t>);
  const Value old = decoder.apply(
      {handler, type.is_wide()},
      {b, c, decoder.constant(operation), address.base, decoder.constant(address.offset)},
      AccessMode::encode(address, AccessKind::kAtomicLoad, type.bytes()));
  if (first == 1) decoder.write(statement[0], type, old);
}

// Inputs: the destination, the source, and how many bytes to read. Zeros fill the rest.
//
// The copy may land at any time until it is waited for. So the destination is written twice: with
// NaNs now, and with the data at the wait.
void begin_async_copy(Warp& warp, const Instruction& instruction) {
  const AccessMode mode = AccessMode::of(instruction);
  const Lanes<uint32_t>& lengths = warp.at<uint32_t>(instruction.operands[4]);
  AsyncCopy& copy = warp.async_copies.emplace_back();
  copy.group = warp.committed_groups;

  Access load;
  prepare_access(load, warp, {Space::kGlobal, AccessKind::kLoad, true, mode.size},
                 &instruction.operands[2], copy.values.data());
  LaneMask partial = 0;
  for_each_lane(warp.active(), [&](int lane) {
    if (lengths[lane] < mode.size) partial |= kLaneBit[lane];
  });
  load.lanes &= ~partial;
  warp.access(Space::kGlobal, load);
  for_each_lane(partial, [&](int lane) {
    Lanes<std::byte> bytes;
    Access byte{load.addresses, kLaneBit[lane], 1, AccessKind::kLoad, bytes.data()};
    for (uint32_t i = 0; i < lengths[lane]; ++i, ++byte.addresses[lane]) {
      warp.access(Space::kGlobal, byte);
      load.values[lane * mode.size + i] = bytes[lane];
    }
  });

  std::array<std::byte, sizeof copy.values> poison;
  poison.fill(std::byte{0xff});
  prepare_access(copy.store, warp, mode, instruction.operands.data(), poison.data());
  warp.access(Space::kShared, copy.store);
  copy.store.values = load.values;
}

void commit_async_copies(Warp& warp, const Instruction&) { ++warp.committed_groups; }

// The `immediate` is how many of the latest groups may stay pending.
void wait_for_async_copies(Warp& warp, const Instruction& instruction) {
  std::deque<AsyncCopy>& copies = warp.async_copies;
  while (!copies.empty() && copies.front().group + instruction.immediate < warp.committed_groups) {
    warp.access(Space::kShared, copies.front().store);
    copies.pop_front();
  }
}

void lower_cp(Decoder& decoder, Statement& statement) {
  statement.require("async");
  decoder.require_target(80, statement);
  if (statement.take("commit_group")) return decoder.emit(commit_async_copies, {}, {});
  if (statement.take("wait_group")) {
    return decoder.emit(wait_for_async_copies, {}, {}, statement[0].number);
  }
  if (statement.take("wait_all")) {
    decoder.emit(commit_async_copies, {}, {});
    return decoder.emit(wait_for_async_copies, {}, {}, 0);
  }
  take_consistency(statement);
  const Address to = decoder.address(statement[0], statement.take_space());
  const Address from = decoder.address(statement[1], statement.take_space());
  const uint64_t size = statement[2].number;
  if (to.space != Space::kShared || !from.base.wide || (size != 4 && size != 8 && size != 16)) {
    statement.reject();
  }
  const Value length = decoder.read(statement[statement.size() > 3 ? 3 : 2], kB32);
  decoder.emit(begin_async_copy, {},
               std::array{to.base, decoder.constant(to.offset), from.base,
                          decoder.constant(from.offset), length},
               AccessMode::encode(to, AccessKind::kStore, size));
}

void lower_cvta(Decoder& decoder, Statement& statement) {
  statement.require("u64");
  const bool to_space = statement.take("to");
  const uint64_t aperture = aperture_of(statement.take_space());
  Value address = decoder.read(statement[1], kB64);
  if (aperture != 0) {
    address = decoder.apply(on<uint64_t, 2>([](uint64_t a, uint64_t b) { return a + b; }),
                            {address, decoder.constant(to_space ? -aperture : aperture, true)});
  }
  decoder.write(statement[0], kB64, address);
}

void lower_isspacep(Decoder& decoder, Statement& statement) {
  const Space space = statement.take_space();
  if (space == Space::kConst) statement.reject();
  const Operation is_in = lanewise<uint64_t, uint32_t>(
      [](uint64_t address, uint32_t wanted) { return space_of(address) == Space(wanted); });
  decoder.write(statement[0], kPred,
                decoder.apply(is_in, {decoder.read(statement[1], kB64),
                                      decoder.constant(static_cast<int>(space))}));
}

// A fence orders nothing for the race detector: only barriers and launches do.
void lower_fence(Decoder&, Statement& statement) {
  statement.take_one_of({"sc", "gl"});
  take_consistency(statement);
}

}  // namespace

OpcodeTable memory_opcodes() {
  return {{"ld", lower_ld},        {"ldu", lower_ld},
          {"st", lower_st},        {"atom", lower_atomic},
          {"red", lower_atomic},   {"cp", lower_cp},
          {"cvta", lower_cvta},    {"isspacep", lower_isspacep},
          {"membar", lower_fence}, {"fence", lower_fence}};
}

}  // namespace simulator
