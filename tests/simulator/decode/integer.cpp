// Integer arithmetic. It wraps, so it is done on unsigned values wherever the sign does not matter.

#include "decode/lanewise.h"
#include "decode/opcodes.h"

namespace simulator {
namespace {

Value add(Builder& builder, Value a, Value b) {
  return builder.apply(on_bits<2>(a.wide, [](auto x, auto y) { return x + y; }), {a, b});
}

Value subtract(Builder& builder, Value a, Value b) {
  return builder.apply(on_bits<2>(a.wide, [](auto x, auto y) { return x - y; }), {a, b});
}

Value multiply(Builder& builder, Value a, Value b) {
  return builder.apply(on_bits<2>(a.wide, [](auto x, auto y) { return x * y; }), {a, b});
}

// Outputs: the result and the carry, or the borrow. Inputs: a, b and the carry.
template <class T, bool kSubtracts>
void add_with_carry(Warp& warp, const Instruction& instruction) {
  const auto& operands = instruction.operands;
  Lanes<T> results;
  Lanes<uint32_t> carries;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const __uint128_t a = warp.at<T>(operands[2])[lane];
    const __uint128_t b = warp.at<T>(operands[3])[lane];
    const uint32_t carry = warp.at<uint32_t>(operands[4])[lane];
    const __uint128_t exact = kSubtracts ? a - b - carry : a + b + carry;
    results[lane] = static_cast<T>(exact);
    carries[lane] = (exact >> (8 * sizeof(T))) & 1;
  }
  warp.set(operands[0], results);
  warp.set(operands[1], carries);
}

// The last step of add, sub and mad. Their forms that end in `c` take the carry, and `.cc` sets it.
void finish_sum(Decoder& decoder, Statement& statement, Type type, Value a, Value b) {
  const bool subtracts = statement.opcode().starts_with("sub");
  const bool takes_carry = statement.opcode().ends_with('c');
  const bool sets_carry = statement.take("cc");
  if (!takes_carry && !sets_carry) {
    return decoder.write(statement[0], type, (subtracts ? subtract : add)(decoder, a, b));
  }
  const Handler handler =
      a.wide ? (subtracts ? add_with_carry<uint64_t, true> : add_with_carry<uint64_t, false>)
             : (subtracts ? add_with_carry<uint32_t, true> : add_with_carry<uint32_t, false>);
  const std::array outputs{decoder.temporary(a.wide),
                           sets_carry ? decoder.carry() : decoder.temporary(false)};
  decoder.emit(handler, outputs,
               std::array{a, b, takes_carry ? decoder.carry() : decoder.constant(0)});
  decoder.write(statement[0], type, outputs[0]);
}

void lower_sum(Decoder& decoder, Statement& statement) {
  const Type type = statement.take_type();
  finish_sum(decoder, statement, type, decoder.read(statement[1], type),
             decoder.read(statement[2], type));
}

template <class T>
auto full_product(T a, T b) {
  if constexpr (sizeof(T) == 4) {
    return std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>{a} * b;
  } else {
    return std::conditional_t<std::is_signed_v<T>, __int128_t, __uint128_t>{a} * b;
  }
}

// Takes `.lo`, `.hi` or `.wide`, and changes `type` to that of the product.
Value product(Decoder& decoder, Statement& statement, Type& type) {
  if (statement.take("lo")) {
    return multiply(decoder, decoder.read(statement[1], type), decoder.read(statement[2], type));
  }
  const Value a = decoder.read_extended(statement[1], type);
  const Value b = decoder.read_extended(statement[2], type);
  if (statement.take("hi")) {
    if (type.bits == 16) {
      return decoder.apply(on<uint32_t, 2>([](auto x, auto y) { return x * y >> 16; }), {a, b});
    }
    const auto high = []<class T>(T x, T y) { return T(full_product(x, y) >> (8 * sizeof(T))); };
    return decoder.apply(on_integers<2>(type, high), {a, b});
  }
  statement.require("wide");
  if (type.is_wide()) statement.reject();
  type.bits *= 2;
  if (!type.is_wide()) return multiply(decoder, a, b);
  const auto full = [](auto x, auto y) { return full_product(x, y); };
  return decoder.apply(type.is_signed() ? on<int32_t, 2>(full) : on<uint32_t, 2>(full), {a, b});
}

void lower_mul(Decoder& decoder, Statement& statement) {
  Type type = statement.take_type();
  const Value result = product(decoder, statement, type);
  decoder.write(statement[0], type, result);
}

void lower_mad(Decoder& decoder, Statement& statement) {
  Type type = statement.take_type();
  const Value result = product(decoder, statement, type);
  finish_sum(decoder, statement, type, result, decoder.read(statement[3], type));
}

template <class T>
T negate(T a) {
  return static_cast<T>(-static_cast<std::make_unsigned_t<T>>(a));
}

// PTX leaves division by zero unspecified. All ones is unlike what a test would expect by chance.
template <class T>
T quotient(T a, T b) {
  const bool negates = std::is_signed_v<T> && b == T(-1);
  const T divisor = b == 0 || negates ? 1 : b;
  // Doubles divide 32-bit integers exactly enough, and have a SIMD instruction for it.
  const T result = sizeof(T) == 4 ? static_cast<T>(static_cast<double>(a) / divisor) : a / divisor;
  return b == 0 ? T(-1) : negates ? negate(a) : result;
}

template <class T>
T modulo(T a, T b) {
  using Bits = std::make_unsigned_t<T>;
  return b == 0 ? T(-1) : static_cast<T>(Bits(a) - Bits(quotient(a, b)) * Bits(b));
}

template <int kArity, class F>
void lower_by_sign(Decoder& decoder, Statement& statement, F function) {
  const Type type = statement.take_type();
  const Operation operation = on_integers<kArity>(type, function);
  const Value a = decoder.read_extended(statement[1], type);
  decoder.write(statement[0], type,
                kArity == 1
                    ? decoder.apply(operation, {a})
                    : decoder.apply(operation, {a, decoder.read_extended(statement[2], type)}));
}

void lower_div(Decoder& decoder, Statement& statement) {
  lower_by_sign<2>(decoder, statement, [](auto a, auto b) { return quotient(a, b); });
}

void lower_rem(Decoder& decoder, Statement& statement) {
  lower_by_sign<2>(decoder, statement, [](auto a, auto b) { return modulo(a, b); });
}

void lower_min(Decoder& decoder, Statement& statement) {
  lower_by_sign<2>(decoder, statement, [](auto a, auto b) { return a < b ? a : b; });
}

void lower_max(Decoder& decoder, Statement& statement) {
  lower_by_sign<2>(decoder, statement, [](auto a, auto b) { return a < b ? b : a; });
}

void lower_abs(Decoder& decoder, Statement& statement) {
  lower_by_sign<1>(decoder, statement, [](auto a) { return a > 0 ? a : negate(a); });
}

void lower_neg(Decoder& decoder, Statement& statement) {
  const Type type = statement.take_type();
  const Value zero = decoder.constant(0, type.is_wide());
  decoder.write(statement[0], type, subtract(decoder, zero, decoder.read(statement[1], type)));
}

}  // namespace

OpcodeTable integer_opcodes() {
  return {{"add", lower_sum}, {"addc", lower_sum}, {"sub", lower_sum},  {"subc", lower_sum},
          {"mul", lower_mul}, {"mad", lower_mad},  {"madc", lower_mad}, {"div", lower_div},
          {"rem", lower_rem}, {"min", lower_min},  {"max", lower_max},  {"abs", lower_abs},
          {"neg", lower_neg}};
}

}  // namespace simulator
