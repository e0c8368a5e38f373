// Conversions between integers, floats, halves and TF32.
//
// A rare pair of types goes through a double or a 64-bit integer, which holds the source exactly,
// so there is one rounding and no handler for each pair.

#include <algorithm>
#include <cmath>
#include <limits>

#include "decode/lanewise.h"
#include "decode/opcodes.h"

namespace simulator {
namespace {

template <class To>
constexpr auto kCast = [](auto value) { return static_cast<To>(value); };

// Rounds to a 16-bit format that has `kFraction` bits of fraction.
template <int kFraction>
uint32_t round_to_half(double value, Rounding rounding) {
  constexpr int kBias = (1 << (14 - kFraction)) - 1;
  constexpr uint32_t kInfinity = 0x7fff >> kFraction << kFraction;
  if (std::isnan(value)) return 0x7fff;
  const uint32_t sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isinf(value)) return sign | kInfinity;

  const int own_exponent = static_cast<int>(std::bit_cast<uint64_t>(value) >> 52 & 0x7ff) - 1023;
  const int exponent = std::clamp(own_exponent, 1 - kBias, kBias + 1);
  const auto scale = std::bit_cast<double>(uint64_t(1023 + kFraction - exponent) << 52);
  const double units = std::min(std::abs(value) * scale, double{2 << kFraction});
  const bool nearest = rounding == Rounding::kNearest;
  const bool away = rounding == (sign != 0 ? Rounding::kDown : Rounding::kUp);
  const double rounded = nearest ? std::nearbyint(units)
                         : away  ? std::ceil(units)
                                 : std::floor(units);
  // The leading bit of a normal number adds the last 1 to its exponent.
  const uint32_t bits = ((exponent + kBias - 1) << kFraction) + static_cast<uint32_t>(rounded);
  return sign | std::min(bits, nearest || away ? kInfinity : kInfinity - 1);
}

Value to_half(Builder& builder, Value wide, Type type, Rounding rounding) {
  const Operation operation =
      type.kind == Type::kBfloat
          ? lanewise<double, Rounding>([](double a, Rounding r) { return round_to_half<7>(a, r); })
          : lanewise<double, Rounding>(
                [](double a, Rounding r) { return round_to_half<10>(a, r); });
  return builder.apply(operation, {wide, builder.constant(static_cast<int>(rounding))});
}

Value from_half(Builder& builder, Value half, Type type) {
  if (type.kind == Type::kBfloat) {
    return builder.apply(on<uint32_t, 1>([](uint32_t bits) { return bits << 16; }), {half});
  }
  const auto convert = [](uint32_t bits) {
    const uint32_t magnitude = bits & 0x7fff;
    const uint32_t subnormal = std::bit_cast<uint32_t>(static_cast<int>(magnitude) * 0x1p-24F);
    const uint32_t result = magnitude < 0x400    ? subnormal
                            : magnitude < 0x7c00 ? (magnitude << 13) + ((127 - 15) << 23)
                                                 : 0x7f800000;
    return magnitude > 0x7c00 ? 0x7fffffff : result | (bits & 0x8000) << 16;
  };
  return builder.apply(on<uint32_t, 1>(convert), {half});
}

Value to_double(Builder& builder, Value value) {
  return value.wide ? value : builder.apply(on<float, 1>(kCast<double>), {value});
}

// Takes `.rni`, `.rzi`, `.rmi` or `.rpi`.
Value round_to_integral(Builder& builder, Statement& statement, Value value) {
  const Type type = value.wide ? kF64 : kF32;
  switch (statement.take_one_of({"rni", "rzi", "rmi", "rpi"})) {
    case 0:
      return builder.apply(on_floats<1>(type, [](auto a) { return std::nearbyint(a); }), {value});
    case 1: return builder.apply(on_floats<1>(type, [](auto a) { return std::trunc(a); }), {value});
    case 2: return builder.apply(on_floats<1>(type, [](auto a) { return std::floor(a); }), {value});
    case 3: return builder.apply(on_floats<1>(type, [](auto a) { return std::ceil(a); }), {value});
    default: return value;
  }
}

// The limits of an integer type, as the bits of 64-bit integers.
uint64_t highest(Type type) { return ~uint64_t{0} >> (64 - type.bits + type.is_signed()); }
uint64_t lowest(Type type) { return type.is_signed() ? ~highest(type) : 0; }

// Clamps a 64-bit integer to the range of `to`.
Value clamp_integer(Builder& builder, Value value, bool is_signed, Type to) {
  const Type type{is_signed ? Type::kSigned : Type::kUnsigned, 64};
  const auto clamp = [](auto a, auto low, auto high) {
    return a < low ? low : a > high ? high : a;
  };
  return builder.apply(on_integers<3>(type, clamp),
                       {value, builder.constant(is_signed ? lowest(to) : 0, true),
                        builder.constant(std::min(highest(to), highest(type)), true)});
}

template <class T>
Operation saturating_cast() {
  return lanewise<double, T>([](double a, T if_nan) {
    using Limits = std::numeric_limits<T>;
    if (std::isnan(a)) return if_nan;
    if (a <= static_cast<double>(Limits::min())) return Limits::min();
    return a >= static_cast<double>(Limits::max()) ? Limits::max() : static_cast<T>(a);
  });
}

// Saturates. NaN gives zero, unless either type has 64 bits: then it gives the top bit alone.
Value float_to_integer(Builder& builder, Value value, Type to) {
  uint64_t if_nan = 0;
  if (value.wide || to.is_wide()) if_nan = to.is_signed() ? lowest(to) : highest(to) / 2 + 1;
  const Value result =
      builder.apply(to.is_signed() ? saturating_cast<int64_t>() : saturating_cast<uint64_t>(),
                    {to_double(builder, value), builder.constant(if_nan, true)});
  if (to.is_wide()) return result;
  return narrow(builder, clamp_integer(builder, result, to.is_signed(), to));
}

Value integer_to_integer(Builder& builder, Statement& statement, Value value, Type from, Type to) {
  const bool saturates = statement.take("sat");
  if (!value.wide && (saturates || to.is_wide())) value = widen(builder, value, from.is_signed());
  if (saturates) value = clamp_integer(builder, value, from.is_signed(), to);
  return to.is_wide() ? value : extend(builder, value.wide ? narrow(builder, value) : value, to);
}

Value integer_to_float(Builder& builder, Value value, Type from, Type to, Rounding rounding) {
  if (to == kF32)
    return apply_rounded(builder, rounding, on_integers<1>(from, kCast<float>), {value});
  if (to == kF64)
    return apply_rounded(builder, rounding, on_integers<1>(from, kCast<double>), {value});
  // Bits that a double cannot hold become one sticky bit, so that only the last step rounds.
  const auto exact = []<class T>(T a) {
    if (std::abs(static_cast<double>(a)) < 0x1p53) return static_cast<double>(a);
    return static_cast<double>((a & ~T{0x7ff}) | ((a & 0x7ff) != 0 ? 0x800 : 0));
  };
  return to_half(builder, builder.apply(on_integers<1>(from, exact), {value}), to, rounding);
}

Value float_to_float(Builder& builder, Value value, Type to, Rounding rounding) {
  if (to.bits == 16) return to_half(builder, to_double(builder, value), to, rounding);
  if (to == kF64) return to_double(builder, value);
  return value.wide ? apply_rounded(builder, rounding, on<double, 1>(kCast<float>), {value})
                    : value;
}

// Rounds to nearest, with ties away from zero, and keeps 10 bits of fraction.
void lower_cvt_to_tf32(Decoder& decoder, Statement& statement) {
  decoder.require_target(80, statement);
  statement.require("rna");
  statement.require("f32");
  const auto round = [](uint32_t bits) {
    return ((bits & 0x7fffffff) > 0x7f800000 ? 0x7fffffff : bits + 0x1000) & ~0x1fffU;
  };
  decoder.write(statement[0], kB32,
                decoder.apply(on<uint32_t, 1>(round), {decoder.read(statement[1], kF32)}));
}

void lower_cvt_to_pair(Decoder& decoder, Statement& statement, Type half) {
  decoder.require_target(80, statement);
  statement.require("f32");
  const Rounding rounding = take_rounding(statement);
  const Value high = float_to_float(decoder, decoder.read(statement[1], kF32), half, rounding);
  const Value low = float_to_float(decoder, decoder.read(statement[2], kF32), half, rounding);
  const Operation join = on<uint32_t, 2>([](uint32_t a, uint32_t b) { return a << 16 | b; });
  decoder.write(statement[0], kB32, decoder.apply(join, {high, low}));
}

void lower_cvt(Decoder& decoder, Statement& statement) {
  if (statement.take("tf32")) return lower_cvt_to_tf32(decoder, statement);
  if (statement.take("f16x2")) return lower_cvt_to_pair(decoder, statement, {Type::kFloat, 16});
  if (statement.take("bf16x2")) return lower_cvt_to_pair(decoder, statement, {Type::kBfloat, 16});
  const Type to = statement.take_type();
  const Type from = statement.take_type();
  if (to.kind == Type::kBfloat || from.kind == Type::kBfloat) {
    decoder.require_target(to == kF32 || from == kF32 ? 80 : 90, statement);
  }
  const bool flushes = statement.take("ftz");
  const Rounding rounding = take_rounding(statement);

  Value value = decoder.read_extended(statement[1], from);
  if (from.is_floating()) {
    if (from.bits == 16) value = from_half(decoder, value, from);
    if (flushes && from == kF32) value = flush_subnormal(decoder, value);
    value = round_to_integral(decoder, statement, value);
    value = to.is_floating() ? float_to_float(decoder, value, to, rounding)
                             : float_to_integer(decoder, value, to);
  } else {
    value = to.is_floating() ? integer_to_float(decoder, value, from, to, rounding)
                             : integer_to_integer(decoder, statement, value, from, to);
  }
  if (flushes && to == kF32) value = flush_subnormal(decoder, value);
  if (!to.is_floating()) statement.take("sat");
  if (to.bits > 16 && statement.take("sat")) value = saturate(decoder, value, to);
  decoder.write(statement[0], to, value);
}

}  // namespace

Value extend(Builder& builder, Value value, Type type) {
  if (type.bits >= 32) return value;
  const Operation operation =
      type.bits == 8
          ? (type.is_signed() ? on<uint32_t, 1>([](uint32_t a) { return int32_t(a << 24) >> 24; })
                              : on<uint32_t, 1>([](uint32_t a) { return a & 0xff; }))
          : (type.is_signed() ? on<uint32_t, 1>([](uint32_t a) { return int32_t(a << 16) >> 16; })
                              : on<uint32_t, 1>([](uint32_t a) { return a & 0xffff; }));
  return builder.apply(operation, {value});
}

Value widen(Builder& builder, Value value, bool is_signed) {
  return builder.apply(
      is_signed ? on<int32_t, 1>(kCast<int64_t>) : on<uint32_t, 1>(kCast<uint64_t>), {value});
}

Value narrow(Builder& builder, Value value) {
  return builder.apply(on<uint64_t, 1>(kCast<uint32_t>), {value});
}

OpcodeTable conversion_opcodes() { return {{"cvt", lower_cvt}}; }

}  // namespace simulator
