// The elementwise opcodes and the combiners. The GPU's kernels include this too.
#pragma once

#include <cstdint>

namespace plait {

// X(opcode, name, operands, the dtypes it takes, the dtype it gives).
// A new entry also needs a definition in scalar_ops.h, an op and a gradient rule.
#define PLAIT_OPCODES(X)                           \
  X(Negative, "negative", 1, Number, Same)         \
  X(Abs, "abs", 1, Number, Same)                   \
  X(Sign, "sign", 1, Number, Same)                 \
  X(Invert, "invert", 1, Bits, Same)               \
  X(Floor, "floor", 1, Float, Same)                \
  X(Ceil, "ceil", 1, Float, Same)                  \
  X(Round, "round", 1, Float, Same)                \
  X(RoundBFloat16, "to_bfloat16", 1, Float, Same)  \
  X(RoundFloat16, "to_float16", 1, Float, Same)    \
  X(Sqrt, "sqrt", 1, Float, Same)                  \
  X(Rsqrt, "rsqrt", 1, Float, Same)                \
  X(Exp, "exp", 1, Float, Same)                    \
  X(Expm1, "expm1", 1, Float, Same)                \
  X(Log, "log", 1, Float, Same)                    \
  X(Log1p, "log1p", 1, Float, Same)                \
  X(Sin, "sin", 1, Float, Same)                    \
  X(Cos, "cos", 1, Float, Same)                    \
  X(Tan, "tan", 1, Float, Same)                    \
  X(Asin, "arcsin", 1, Float, Same)                \
  X(Acos, "arccos", 1, Float, Same)                \
  X(Sinh, "sinh", 1, Float, Same)                  \
  X(Cosh, "cosh", 1, Float, Same)                  \
  X(Tanh, "tanh", 1, Float, Same)                  \
  X(Asinh, "arcsinh", 1, Float, Same)              \
  X(Acosh, "arccosh", 1, Float, Same)              \
  X(Atanh, "arctanh", 1, Float, Same)              \
  X(Sigmoid, "sigmoid", 1, Float, Same)            \
  X(Erf, "erf", 1, Float, Same)                    \
  X(ErfInv, "erfinv", 1, Float, Same)              \
  X(Relu, "relu", 1, Number, Same)                 \
  X(Add, "add", 2, Any, Same)                      \
  X(Subtract, "subtract", 2, Number, Same)         \
  X(Multiply, "multiply", 2, Any, Same)            \
  X(Divide, "divide", 2, Float, Same)              \
  X(FloorDivide, "floor_divide", 2, Number, Same)  \
  X(Remainder, "remainder", 2, Number, Same)       \
  X(Power, "power", 2, Number, Same)               \
  X(Atan2, "arctan2", 2, Float, Same)              \
  X(Minimum, "minimum", 2, Any, Same)              \
  X(Maximum, "maximum", 2, Any, Same)              \
  X(Gate, "gate", 2, Float, Same)                  \
  X(And, "bitwise_and", 2, Bits, Same)             \
  X(Or, "bitwise_or", 2, Bits, Same)               \
  X(Xor, "bitwise_xor", 2, Bits, Same)             \
  X(ShiftLeft, "left_shift", 2, Integer, Same)     \
  X(ShiftRight, "right_shift", 2, Integer, Same)   \
  X(Equal, "equal", 2, Any, Bool)                  \
  X(NotEqual, "not_equal", 2, Any, Bool)           \
  X(Less, "less", 2, Any, Bool)                    \
  X(LessEqual, "less_equal", 2, Any, Bool)         \
  X(ExactAdd, "add", 2, Exact, Same)               \
  X(ExactSubtract, "subtract", 2, Exact, Same)     \
  X(ExactMultiply, "multiply", 2, Exact, Same)     \
  X(ExactPower, "power", 2, Exact, Same)           \
  X(AtLeast, "at_least", 2, Exact, Same)           \
  X(AtMost, "at_most", 2, Exact, Same)             \
  X(Divisor, "divisor", 1, Number, Same)           \
  X(RandomBits, "random_bits", 2, Counter, UInt32) \
  X(Select, "where", 3, Any, Same)

/// `Gate(x, g)` is `g` where `x > 0` and 0 elsewhere. `RandomBits(key, index)` is the first word of
/// Threefry-2x32. `Select` takes a bool first; every other opcode's operands share one dtype.
/// For Python's numbers, the `Exact` opcodes throw where they would wrap; `AtLeast`, `AtMost` and
/// `Divisor` give their first operand, and throw if it passes the second or is zero. Only the
/// compiler makes `RoundBFloat16` and `RoundFloat16`, which give the nearest number of that dtype.
enum class Opcode : uint8_t {
#define PLAIT_ENUMERATOR(opcode, ...) opcode,
  PLAIT_OPCODES(PLAIT_ENUMERATOR)
#undef PLAIT_ENUMERATOR
};

/// On bools, `Sum` and `Max` are "any", and `Product` and `Min` are "all". Only a scatter replaces.
enum class Combiner : uint8_t { Sum, Product, Min, Max, Replace };

/// The opcode that combines two values as `combiner` does.
constexpr Opcode opcode_of(Combiner combiner) {
  constexpr Opcode kCombining[] = {Opcode::Add, Opcode::Multiply, Opcode::Minimum, Opcode::Maximum};
  return kCombining[static_cast<int>(combiner)];
}

}  // namespace plait
