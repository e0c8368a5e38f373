// Comparisons and selection.

#include <functional>

#include "decode/lanewise.h"
#include "decode/opcodes.h"

namespace simulator {
namespace {

// Every comparison is one of five, perhaps with its operands swapped and its result inverted.
struct Comparison {
  enum Base { kEqual, kLess, kLessOrEqual, kLessOrGreater, kUnordered };

  std::string_view name;
  Base base;
  bool swaps;
  bool inverts;
};

constexpr Comparison kComparisons[] = {
    {"eq", Comparison::kEqual, false, false},
    {"ne", Comparison::kLessOrGreater, false, false},
    {"lt", Comparison::kLess, false, false},
    {"le", Comparison::kLessOrEqual, false, false},
    {"gt", Comparison::kLess, true, false},
    {"ge", Comparison::kLessOrEqual, true, false},
    {"lo", Comparison::kLess, false, false},
    {"ls", Comparison::kLessOrEqual, false, false},
    {"hi", Comparison::kLess, true, false},
    {"hs", Comparison::kLessOrEqual, true, false},
    {"equ", Comparison::kLessOrGreater, false, true},
    {"neu", Comparison::kEqual, false, true},
    {"ltu", Comparison::kLessOrEqual, true, true},
    {"leu", Comparison::kLess, true, true},
    {"gtu", Comparison::kLessOrEqual, false, true},
    {"geu", Comparison::kLess, false, true},
    {"nan", Comparison::kUnordered, false, false},
    {"num", Comparison::kUnordered, false, true},
};

template <class F>
Operation on_numbers(Type type, F function) {
  return type.is_floating() ? on_floats<2>(type, function) : on_integers<2>(type, function);
}

Operation comparing(Comparison::Base base, Type type) {
  switch (base) {
    case Comparison::kEqual: return on_numbers(type, std::equal_to());
    case Comparison::kLess: return on_numbers(type, std::less());
    case Comparison::kLessOrEqual: return on_numbers(type, std::less_equal());
    case Comparison::kLessOrGreater:
      if (!type.is_floating()) return on_bits<2>(type.is_wide(), std::not_equal_to());
      return on_floats<2>(type, [](auto a, auto b) { return bool((a < b) | (a > b)); });
    default:
      return on_floats<2>(type, [](auto a, auto b) { return __builtin_isunordered(a, b) != 0; });
  }
}

Value compare(Decoder& decoder, Statement& statement, Type type) {
  if (type.is_floating() && type != kF32 && type != kF64) statement.reject();
  Value a = decoder.read_extended(statement[1], type);
  Value b = decoder.read_extended(statement[2], type);
  if (type == kF32 && statement.take("ftz")) {
    a = flush_subnormal(decoder, a);
    b = flush_subnormal(decoder, b);
  }
  for (const Comparison& comparison : kComparisons) {
    if (!statement.take(comparison.name)) continue;
    if (comparison.swaps) std::swap(a, b);
    const Value result = decoder.apply(comparing(comparison.base, type), {a, b});
    return comparison.inverts ? invert(decoder, result) : result;
  }
  statement.reject();
}

void lower_setp(Decoder& decoder, Statement& statement) {
  const Value result = compare(decoder, statement, statement.take_type());
  const int combination = statement.take_one_of({"and", "or", "xor"});
  const auto combine = [&](Value value) {
    if (combination < 0) return value;
    const Operation operation = combination == 0   ? on<uint32_t, 2>(std::bit_and())
                                : combination == 1 ? on<uint32_t, 2>(std::bit_or())
                                                   : on<uint32_t, 2>(std::bit_xor());
    return decoder.apply(operation, {value, decoder.read(statement[3], kPred)});
  };
  const Value first = combine(result);
  if (statement[0].kind != Argument::kList) return decoder.write(statement[0], kPred, first);
  decoder.write(statement.item(0, 1, 2), kPred, combine(invert(decoder, result)));
  decoder.write(statement.item(0, 0, 2), kPred, first);
}

Value choose(Builder& builder, Value condition, Value a, Value b) {
  const auto pick = [](uint32_t holds, auto x, auto y) { return holds != 0 ? x : y; };
  return builder.apply(a.wide ? lanewise<uint32_t, uint64_t, uint64_t>(pick)
                              : lanewise<uint32_t, uint32_t, uint32_t>(pick),
                       {condition, a, b});
}

void lower_set(Decoder& decoder, Statement& statement) {
  const Type type = statement.take_type();
  if (type.bits != 32) statement.reject();
  Value result = compare(decoder, statement, statement.take_type());
  if (type == kF32) {
    const Value one = decoder.constant(std::bit_cast<uint32_t>(1.0F));
    result = choose(decoder, result, one, decoder.constant(0));
  }
  decoder.write(statement[0], type, result);
}

void lower_selp(Decoder& decoder, Statement& statement) {
  const Type type = statement.take_type();
  const Value a = decoder.read(statement[1], type);
  const Value b = decoder.read(statement[2], type);
  decoder.write(statement[0], type, choose(decoder, decoder.read(statement[3], kPred), a, b));
}

}  // namespace

OpcodeTable comparison_opcodes() {
  return {{"setp", lower_setp}, {"set", lower_set}, {"selp", lower_selp}};
}

}  // namespace simulator
