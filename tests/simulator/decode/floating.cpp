// Floating-point arithmetic in single and double precision.
//
// The host's IEEE operations give a device's bits. The `.approx` instructions are more accurate
// here than on a device, so their last bits differ.

#include <cfenv>
#include <cmath>
#include <limits>

#include "decode/lanewise.h"
#include "decode/opcodes.h"

namespace simulator {
namespace {

// In single precision a device gives one NaN, which is positive. That of x86 is negative.
float canonical(float value) {
  return std::isnan(value) ? std::bit_cast<float>(0x7fffffff) : value;
}
double canonical(double value) { return value; }

void set_rounding(Warp&, const Instruction& instruction) { std::fesetround(instruction.immediate); }

// Handles the modifiers that the arithmetic instructions have in common.
void lower_arithmetic(Decoder& decoder, Statement& statement, Type type, int arity,
                      Operation operation) {
  if ((type != kF32 && type != kF64) || statement.size() != arity + 1) statement.reject();
  const bool flushes = statement.take("ftz") && type == kF32;
  const Rounding rounding = take_rounding(statement);
  const auto input = [&](int index) {
    const Value value = decoder.read(statement[index], type);
    return flushes ? flush_subnormal(decoder, value) : value;
  };
  Value result = arity == 1 ? apply_rounded(decoder, rounding, operation, {input(1)})
                 : arity == 2
                     ? apply_rounded(decoder, rounding, operation, {input(1), input(2)})
                     : apply_rounded(decoder, rounding, operation, {input(1), input(2), input(3)});
  if (flushes) result = flush_subnormal(decoder, result);
  if (statement.take("sat")) result = saturate(decoder, result, type);
  decoder.write(statement[0], type, result);
}

template <int kArity, class F>
Lowering arithmetic(F) {
  return [](Decoder& decoder, Statement& statement) {
    const Type type = statement.take_type();
    const auto function = [](auto... inputs) { return canonical(F{}(inputs...)); };
    statement.take_one_of({"approx", "full"});
    lower_arithmetic(decoder, statement, type, kArity, on_floats<kArity>(type, function));
  };
}

// For those that only touch the sign, and leave a NaN's other bits.
template <int kArity, class F>
Lowering sign_operation(F) {
  return [](Decoder& decoder, Statement& statement) {
    const Type type = statement.take_type();
    lower_arithmetic(decoder, statement, type, kArity, on_floats<kArity>(type, F{}));
  };
}

template <class F>
Lowering approximation(F) {
  return [](Decoder& decoder, Statement& statement) {
    statement.require("approx");
    statement.require("f32");
    lower_arithmetic(decoder, statement, kF32, 1,
                     on<float, 1>([](float a) { return canonical(F{}(a)); }));
  };
}

// -0 is less than +0, and a NaN loses to a number unless the statement has `.NaN`.
template <bool kIsMax, bool kPropagatesNan>
Operation extremum(Type type) {
  return on_floats<2>(type, []<class T>(T a, T b) {
    using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    const Bits x = std::bit_cast<Bits>(a);
    const Bits y = std::bit_cast<Bits>(b);
    const T if_equal = std::bit_cast<T>(kIsMax ? x & y : x | y);
    const bool takes_a = (kIsMax ? a > b : a < b) | std::isnan(kPropagatesNan ? a : b);
    return canonical(a == b ? if_equal : takes_a ? a : b);
  });
}

template <bool kIsMax>
void lower_extremum(Decoder& decoder, Statement& statement) {
  const Type type = statement.take_type();
  const bool propagates_nan = statement.take("NaN");
  if (propagates_nan) decoder.require_target(80, statement);
  lower_arithmetic(decoder, statement, type, 2,
                   propagates_nan ? extremum<kIsMax, true>(type) : extremum<kIsMax, false>(type));
}

void lower_testp(Decoder& decoder, Statement& statement) {
  const Type type = statement.take_type();
  const int test = statement.require_one_of({"finite", "infinite", "number", "notanumber"});
  const Operation operation =
      test == 0   ? on_floats<1>(type, [](auto a) { return std::isfinite(a); })
      : test == 1 ? on_floats<1>(type, [](auto a) { return std::isinf(a); })
                  : on_floats<1>(type, [](auto a) { return std::isnan(a); });
  const Value result = decoder.apply(operation, {decoder.read(statement[1], type)});
  decoder.write(statement[0], kPred, test == 2 ? invert(decoder, result) : result);
}

}  // namespace

Rounding take_rounding(Statement& statement) {
  return static_cast<Rounding>(std::max(0, statement.take_one_of({"rn", "rz", "rm", "rp"})));
}

Value apply_rounded(Builder& builder, Rounding rounding, Operation operation,
                    std::initializer_list<Value> inputs) {
  if (rounding == Rounding::kNearest) return builder.apply(operation, inputs);
  constexpr int kModes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  builder.emit(set_rounding, {}, {}, kModes[static_cast<int>(rounding)]);
  const Value result = builder.apply(operation, inputs);
  builder.emit(set_rounding, {}, {}, FE_TONEAREST);
  return result;
}

Value flush_subnormal(Builder& builder, Value value) {
  const auto flush = [](uint32_t bits) {
    return (bits & 0x7f800000) == 0 ? bits & 0x80000000 : bits;
  };
  return builder.apply(on<uint32_t, 1>(flush), {value});
}

Value saturate(Builder& builder, Value value, Type type) {
  const auto clamp = []<class T>(T a) { return a > 1 ? T{1} : a > 0 ? a : T{0}; };
  return builder.apply(on_floats<1>(type, clamp), {value});
}

OpcodeTable floating_opcodes() {
  const Lowering fused = arithmetic<3>([](auto a, auto b, auto c) { return std::fma(a, b, c); });
  return {
      {"add", arithmetic<2>([](auto a, auto b) { return a + b; })},
      {"sub", arithmetic<2>([](auto a, auto b) { return a - b; })},
      {"mul", arithmetic<2>([](auto a, auto b) { return a * b; })},
      {"div", arithmetic<2>([](auto a, auto b) { return a / b; })},
      {"fma", fused},
      {"mad", fused},
      {"rcp", arithmetic<1>([](auto a) { return 1 / a; })},
      {"sqrt", arithmetic<1>([](auto a) { return std::sqrt(a); })},
      {"rsqrt",
       arithmetic<1>([]<class T>(T a) { return static_cast<T>(1 / std::sqrt(double{a})); })},
      {"min", lower_extremum<false>},
      {"max", lower_extremum<true>},
      {"abs", sign_operation<1>([](auto a) { return std::abs(a); })},
      {"neg", sign_operation<1>([](auto a) { return -a; })},
      {"copysign", sign_operation<2>([](auto sign, auto a) { return std::copysign(a, sign); })},
      {"ex2", approximation([](float a) { return std::exp2(a); })},
      {"lg2", approximation([](float a) { return std::log2(a); })},
      {"sin", approximation([](float a) { return std::sin(a); })},
      {"cos", approximation([](float a) { return std::cos(a); })},
      {"tanh", approximation([](float a) { return std::tanh(a); })},
      {"testp", lower_testp},
  };
}

}  // namespace simulator
