// Elementwise operations that run together, with the values between them never in an array.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "core/opcode.h"

namespace plait {

/// Values are numbered: the inputs, then the terms. Each is a float32. An input of another dtype is
/// converted, so a bool is 0 or 1.
struct Formula {
  static constexpr int kMostTerms = 48;
  /// Inputs and results together.
  static constexpr int kMostOperands = 32;

  struct Term {
    Opcode opcode{};
    /// Those beyond the opcode's arity are -1.
    std::array<int, 3> operands = {-1, -1, -1};

    static Term copy_of(int value) { return {Opcode::Maximum, {value, value, -1}}; }

    bool is_copy() const { return opcode == Opcode::Maximum && operands[0] == operands[1]; }
    bool reads(int value) const { return std::ranges::count(operands, value) > 0; }
    std::string_view name() const { return is_copy() ? "convert" : info(opcode).name; }
  };
  /// No two are of one term.
  struct Result {
    int term = 0;
    DType dtype = DType::Float32;
  };

  int inputs = 0;
  std::vector<Term> terms;
  std::vector<Result> results;

  /// Whether a result can be written over an input, since no later term reads that.
  bool is_done_with(int input, int result) const {
    return std::none_of(terms.begin() + results[result].term + 1, terms.end(),
                        [&](const Term& term) { return term.reads(input); });
  }
};

/// Whether a formula can hold `opcode` on operands of `dtype`.
constexpr bool fits_formula(Opcode opcode, DType dtype) {
  using enum Opcode;
  constexpr Opcode kOnFloats[] = {Negative, Abs,      Sign,      Sqrt,  Rsqrt,   Exp,     Expm1,
                                  Log,      Log1p,    Tanh,      Erf,   Sigmoid, Relu,    Add,
                                  Subtract, Multiply, Divide,    Gate,  Minimum, Maximum, Equal,
                                  Less,     NotEqual, LessEqual, Select};
  if (dtype == DType::Bool) return opcode == And || opcode == Or || opcode == Invert;
  return dtype == DType::Float32 && std::ranges::count(kOnFloats, opcode) > 0;
}

}  // namespace plait
