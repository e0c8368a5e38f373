// Moves, logic, shifts and bit fields.

#include <algorithm>

#include "decode/lanewise.h"
#include "decode/opcodes.h"

namespace simulator {
namespace {

template <class T>
constexpr uint32_t kBitsOf = 8 * sizeof(T);

// Unlike C++'s, PTX's shifts are defined for any count.
template <class T>
T shift_left(T value, uint32_t count) {
  return count < kBitsOf<T> ? value << (count % kBitsOf<T>) : 0;
}

template <class T>
T shift_right(T value, uint32_t count) {
  if (std::is_signed_v<T>) return value >> std::min(count, kBitsOf<T> - 1);
  return count < kBitsOf<T> ? value >> (count % kBitsOf<T>) : 0;
}

template <class T>
T low_bits(uint32_t count) {
  return shift_left<T>(1, count) - 1;
}

Value shifted_left(Builder& builder, Value value, Value count) {
  const auto shift = [](auto a, uint32_t n) { return shift_left(a, n); };
  return builder.apply(
      value.wide ? lanewise<uint64_t, uint32_t>(shift) : lanewise<uint32_t, uint32_t>(shift),
      {value, count});
}

Value shifted_right(Builder& builder, Value value, Value count, bool is_signed) {
  const auto shift = [](auto a, uint32_t n) { return shift_right(a, n); };
  const Operation operation =
      value.wide
          ? (is_signed ? lanewise<int64_t, uint32_t>(shift) : lanewise<uint64_t, uint32_t>(shift))
          : (is_signed ? lanewise<int32_t, uint32_t>(shift) : lanewise<uint32_t, uint32_t>(shift));
  return builder.apply(operation, {value, count});
}

Operation bitwise_or(bool wide) {
  return on_bits<2>(wide, [](auto a, auto b) { return a | b; });
}

// `mov.b64 d, {low, high}`
Value pack(Decoder& decoder, const std::vector<Argument>& parts, Type type) {
  const Type part_type{Type::kBits, type.bits / static_cast<int>(parts.size())};
  Value whole = decoder.constant(0, type.is_wide());
  for (size_t i = 0; i < parts.size(); ++i) {
    Value part = decoder.read_extended(parts[i], part_type);
    if (type.is_wide()) part = widen(decoder, part, false);
    if (i > 0) {
      part = shifted_left(decoder, part, decoder.constant(i * part_type.bits));
      part = decoder.apply(bitwise_or(type.is_wide()), {whole, part});
    }
    whole = part;
  }
  return whole;
}

// `mov.b64 {low, high}, a`
void unpack(Decoder& decoder, const std::vector<Argument>& parts, Type type, Value whole) {
  const Type part_type{Type::kBits, type.bits / static_cast<int>(parts.size())};
  for (size_t i = 0; i < parts.size(); ++i) {
    Value part = whole;
    if (i > 0) part = shifted_right(decoder, whole, decoder.constant(i * part_type.bits), false);
    decoder.write(parts[i], part_type, part.wide ? narrow(decoder, part) : part);
  }
}

void lower_mov(Decoder& decoder, Statement& statement) {
  const Type type = statement.take_type();
  const Value value = statement[1].items.size() > 1 ? pack(decoder, statement[1].items, type)
                                                    : decoder.read(statement.item(1, 0, 1), type);
  if (statement[0].items.size() > 1) return unpack(decoder, statement[0].items, type, value);
  decoder.write(statement.item(0, 0, 1), type, value);
}

void lower_logic(Decoder& decoder, Statement& statement) {
  const Type type = statement.take_type();
  const bool wide = type.is_wide();
  Operation operation = bitwise_or(wide);
  if (statement.opcode() == "and")
    operation = on_bits<2>(wide, [](auto a, auto b) { return a & b; });
  if (statement.opcode() == "xor")
    operation = on_bits<2>(wide, [](auto a, auto b) { return a ^ b; });
  const Value a = decoder.read(statement[1], type);
  decoder.write(statement[0], type,
                decoder.apply(operation, {a, decoder.read(statement[2], type)}));
}

void lower_not(Decoder& decoder, Statement& statement) {
  const Type type = statement.take_type();
  decoder.write(statement[0], type, invert(decoder, decoder.read(statement[1], type)));
}

void lower_shl(Decoder& decoder, Statement& statement) {
  const Type type = statement.take_type();
  const Value value = decoder.read(statement[1], type);
  decoder.write(statement[0], type, shifted_left(decoder, value, decoder.read(statement[2], kB32)));
}

void lower_shr(Decoder& decoder, Statement& statement) {
  const Type type = statement.take_type();
  const Value value = decoder.read_extended(statement[1], type);
  const Value count = decoder.read(statement[2], kB32);
  decoder.write(statement[0], type, shifted_right(decoder, value, count, type.is_signed()));
}

void lower_shf(Decoder& decoder, Statement& statement) {
  statement.require("b32");
  const bool left = statement.require_one_of({"l", "r"}) == 0;
  const Operation limit = statement.require_one_of({"clamp", "wrap"}) == 0
                              ? on<uint32_t, 1>([](uint32_t n) { return std::min(n, 32U); })
                              : on<uint32_t, 1>([](uint32_t n) { return n % 32; });
  const Value count = decoder.apply(limit, {decoder.read(statement[3], kB32)});
  const Operation funnel = left ? on<uint32_t, 3>([](uint32_t low, uint32_t high, uint32_t n) {
    return shift_left(high, n) | shift_right(low, 32 - n);
  })
                                : on<uint32_t, 3>([](uint32_t low, uint32_t high, uint32_t n) {
                                    return shift_right(low, n) | shift_left(high, 32 - n);
                                  });
  const Value low = decoder.read(statement[1], kB32);
  const Value high = decoder.read(statement[2], kB32);
  decoder.write(statement[0], kB32, decoder.apply(funnel, {low, high, count}));
}

template <class T>
Operation extract_field() {
  return lanewise<T, uint32_t, uint32_t>([](T value, uint32_t start, uint32_t length) {
    using Bits = std::make_unsigned_t<T>;
    const Bits mask = low_bits<Bits>(length % 256);
    const Bits field = shift_right(value, start % 256) & mask;
    const bool is_negative = std::is_signed_v<T> && (field & ~(mask >> 1)) != 0;
    return is_negative ? field | ~mask : field;
  });
}

void lower_bfe(Decoder& decoder, Statement& statement) {
  const Type type = statement.take_type();
  const Operation operation =
      type.is_wide() ? (type.is_signed() ? extract_field<int64_t>() : extract_field<uint64_t>())
                     : (type.is_signed() ? extract_field<int32_t>() : extract_field<uint32_t>());
  decoder.write(
      statement[0], type,
      decoder.apply(operation, {decoder.read(statement[1], type), decoder.read(statement[2], kB32),
                                decoder.read(statement[3], kB32)}));
}

template <class T>
Operation insert_field() {
  return lanewise<T, T, uint32_t, uint32_t>([](T field, T base, uint32_t start, uint32_t length) {
    const T mask = shift_left(low_bits<T>(length % 256), start % 256);
    return (base & ~mask) | (shift_left(field, start % 256) & mask);
  });
}

void lower_bfi(Decoder& decoder, Statement& statement) {
  const Type type = statement.take_type();
  decoder.write(
      statement[0], type,
      decoder.apply(type.is_wide() ? insert_field<uint64_t>() : insert_field<uint32_t>(),
                    {decoder.read(statement[1], type), decoder.read(statement[2], type),
                     decoder.read(statement[3], kB32), decoder.read(statement[4], kB32)}));
}

void lower_prmt(Decoder& decoder, Statement& statement) {
  statement.require("b32");
  const Operation permute = on<uint32_t, 3>([](uint32_t low, uint32_t high, uint32_t selectors) {
    uint32_t result = 0;
    for (int i = 0; i < 4; ++i) {
      const uint32_t selector = selectors >> (4 * i);
      const uint32_t byte = ((selector & 4) != 0 ? high : low) >> (8 * (selector & 3)) & 0xff;
      result |= ((selector & 8) != 0 ? (byte >> 7) * 0xff : byte) << (8 * i);
    }
    return result;
  });
  decoder.write(
      statement[0], kB32,
      decoder.apply(permute, {decoder.read(statement[1], kB32), decoder.read(statement[2], kB32),
                              decoder.read(statement[3], kB32)}));
}

void lower_lop3(Decoder& decoder, Statement& statement) {
  statement.require("b32");
  const Operation look_up = lanewise<uint32_t, uint32_t, uint32_t, uint32_t>(
      [](uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
        uint32_t result = 0;
        for (int row = 0; row < 8; ++row) {
          const uint32_t matches = (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
          result |= matches & -(table >> row & 1);
        }
        return result;
      });
  decoder.write(
      statement[0], kB32,
      decoder.apply(look_up, {decoder.read(statement[1], kB32), decoder.read(statement[2], kB32),
                              decoder.read(statement[3], kB32), decoder.read(statement[4], kB32)}));
}

template <class F>
void lower_unary_bits(Decoder& decoder, Statement& statement, F function) {
  const Type type = statement.take_type();
  if (type.is_signed()) statement.reject();
  const Operation operation = on_bits<1>(type.is_wide(), function);
  decoder.write(statement[0], type, decoder.apply(operation, {decoder.read(statement[1], type)}));
}

void lower_popc(Decoder& decoder, Statement& statement) {
  lower_unary_bits(decoder, statement, [](auto a) { return std::popcount(a); });
}

void lower_clz(Decoder& decoder, Statement& statement) {
  lower_unary_bits(decoder, statement, [](auto a) { return std::countl_zero(a); });
}

void lower_bfind(Decoder& decoder, Statement& statement) {
  if (statement.take("shiftamt")) {
    lower_unary_bits(decoder, statement, [](auto a) { return a == 0 ? -1 : std::countl_zero(a); });
  } else {
    lower_unary_bits(decoder, statement, [](auto a) { return int(std::bit_width(a)) - 1; });
  }
}

void lower_brev(Decoder& decoder, Statement& statement) {
  lower_unary_bits(decoder, statement, []<class T>(T a) {
    T mask = ~T{0};
    for (uint32_t width = kBitsOf<T> / 2; width > 0; width /= 2) {
      mask ^= mask << width;
      a = (a >> width & mask) | (a << width & ~mask);
    }
    return a;
  });
}

}  // namespace

Value invert(Builder& builder, Value value) {
  return builder.apply(on_bits<1>(value.wide, [](auto a) { return ~a; }), {value});
}

OpcodeTable bit_opcodes() {
  return {{"mov", lower_mov},   {"and", lower_logic}, {"or", lower_logic},    {"xor", lower_logic},
          {"not", lower_not},   {"shl", lower_shl},   {"shr", lower_shr},     {"shf", lower_shf},
          {"bfe", lower_bfe},   {"bfi", lower_bfi},   {"prmt", lower_prmt},   {"lop3", lower_lop3},
          {"popc", lower_popc}, {"clz", lower_clz},   {"bfind", lower_bfind}, {"brev", lower_brev}};
}

}  // namespace simulator
