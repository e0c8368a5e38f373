// Runs a formula in one pass over its operands.
#pragma once

#include "backends/cpu/kernels/kernels.h"
#include "core/formula.h"

namespace plait::cpu {

/// Whether a formula can hold `opcode` on operands of `dtype`. The CPU holds each value as a
/// float32, so a bool is 0 or 1.
constexpr bool fits_formula(Opcode opcode, DType dtype) {
  using enum Opcode;
  constexpr Opcode kOnFloats[] = {
      Negative, Abs,      Sign,      Sqrt,   Rsqrt,   Exp,           Expm1,
      Log,      Log1p,    Tanh,      Erf,    Sigmoid, Relu,          Add,
      Subtract, Multiply, Divide,    Gate,   Minimum, Maximum,       Equal,
      Less,     NotEqual, LessEqual, Select, Round,   RoundBFloat16, RoundFloat16};
  if (dtype == DType::Bool) return opcode == And || opcode == Or || opcode == Invert;
  return dtype == DType::Float32 && std::ranges::count(kOnFloats, opcode) > 0;
}

/// The inputs broadcast to `sizes`, which are those of every result. The kernel's operands are the
/// inputs, then the results.
Kernel prepare_chain(const Formula& formula, std::span<const Layout> inputs, const Ints& sizes,
                     int workers);

/// Roughly how long one core takes for `count` elements.
double chain_nanoseconds(const Formula& formula, int64_t count);

}  // namespace plait::cpu
