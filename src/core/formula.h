// Elementwise operations that run together, with the values between them never in an array.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "core/opcode.h"

namespace plait {

/// Values are numbered: the inputs, then the terms. A copy converts its operand to its own dtype.
struct Formula {
  static constexpr int kMostTerms = 48;
  /// Inputs and results together.
  static constexpr int kMostOperands = 32;

  struct Term {
    Opcode opcode{};
    /// Those beyond the opcode's arity are -1.
    std::array<int, 3> operands = {-1, -1, -1};
    /// Of its value.
    DType dtype = DType::Float32;

    static Term copy_of(int value) { return {Opcode::Maximum, {value, value, -1}}; }

    bool is_copy() const { return opcode == Opcode::Maximum && operands[0] == operands[1]; }
    bool reads(int value) const { return std::ranges::count(operands, value) > 0; }
    std::string_view name() const { return is_copy() ? "convert" : info(opcode).name; }
    bool operator==(const Term&) const = default;
  };
  /// No two are of one term.
  struct Result {
    int term = 0;
    DType dtype = DType::Float32;

    bool operator==(const Result&) const = default;
  };

  int inputs = 0;
  std::vector<Term> terms;
  std::vector<Result> results;
  /// Whether subnormal numbers may count as zero. Some processors are a hundred times slower on
  /// them.
  bool flushes_subnormals = false;

  bool operator==(const Formula&) const = default;

  /// Whether a result can be written over an input, since no later term reads that.
  bool is_done_with(int input, int result) const {
    return std::none_of(terms.begin() + results[result].term + 1, terms.end(),
                        [&](const Term& term) { return term.reads(input); });
  }
};

}  // namespace plait
