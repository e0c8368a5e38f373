// What graphs and kernels both know of arithmetic: the opcodes' operands, and epilogues.
#pragma once

#include <cstdint>
#include <limits>
#include <string_view>

#include "core/opcode_list.h"
#include "plait/dtype.h"

namespace plait {

struct OpcodeInfo {
  /// No domain has the 16-bit floats: ops widen them to float32 first.
  enum class Domain : uint8_t { Any, Number, Float, Integer, Bits, Counter, Exact };
  enum class Result : uint8_t { Same, Bool, UInt32 };

  std::string_view name;
  int arity;
  Domain domain;
  Result result;

  constexpr bool takes(DType dtype) const {
    const bool real = dtype == DType::Float32 || dtype == DType::Float64;
    switch (domain) {
      case Domain::Any: return real || is_integer(dtype) || dtype == DType::Bool;
      case Domain::Number: return real || is_integer(dtype);
      case Domain::Float: return real;
      case Domain::Integer: return is_integer(dtype);
      case Domain::Bits: return is_integer(dtype) || dtype == DType::Bool;
      case Domain::Exact: return dtype == DType::Int64;
      default: return dtype == DType::UInt64;
    }
  }

  constexpr DType gives(DType dtype) const {
    if (result == Result::Same) return dtype;
    return result == Result::Bool ? DType::Bool : DType::UInt32;
  }
};

inline constexpr OpcodeInfo kOpcodes[] = {
#define PLAIT_INFO(opcode, name, arity, domain, result) \
  {name, arity, OpcodeInfo::Domain::domain, OpcodeInfo::Result::result},
    PLAIT_OPCODES(PLAIT_INFO)
#undef PLAIT_INFO
};
inline constexpr int kOpcodeCount = std::size(kOpcodes);

constexpr const OpcodeInfo& info(Opcode opcode) { return kOpcodes[static_cast<int>(opcode)]; }

/// Whether some values of `dtype` make the opcode throw.
constexpr bool may_throw(Opcode opcode, DType dtype) {
  return info(opcode).domain == OpcodeInfo::Domain::Exact || opcode == Opcode::Divisor ||
         (opcode == Opcode::Power && !is_float(dtype));
}

constexpr std::string_view name_of(Combiner combiner) {
  constexpr std::string_view kNames[] = {"sum", "prod", "min", "max", "replace"};
  return kNames[static_cast<int>(combiner)];
}

/// What a matrix product does to each result while it is still in a register, in this order.
/// `scale`, `bias`, `addend` and `gate` each take one more input, contiguous: a scalar, a row, and
/// two matrices like the output. The output may be the memory of the addend.
struct Epilogue {
  bool accumulate = false;
  bool scale = false;
  bool bias = false;
  bool addend = false;
  /// Whether the result is taken from the addend, and not added to it.
  bool subtracts = false;
  bool relu = false;
  bool gate = false;

  // Only the CPU's kernels have these.
  /// Rows that come before the scale, as do their inputs: one is added, and then one taken away.
  /// Folded into the bias they would save little, and lose digits where they cancel the product.
  bool early_bias = false;
  bool centre = false;
  /// Whether the scale is a row.
  bool scales_columns = false;
  /// The most that the ReLU gives.
  float ceiling = std::numeric_limits<float>::infinity();
  /// A node's formula runs last, on each block of the result. These are its other inputs.
  int formula_operands = 0;
  /// Where a float32 result is rounded to bfloat16: first of all, after the bias, after the addend.
  bool rounds_product = false;
  bool rounds_biased = false;
  bool rounds_sum = false;

  bool operator==(const Epilogue&) const = default;
  bool has_ceiling() const { return ceiling != Epilogue{}.ceiling; }
  bool rounds() const { return rounds_product || rounds_biased || rounds_sum; }
  // The positions among a product's inputs that these have, if it has them.
  int scale_position() const { return 2 + int{early_bias} + int{centre}; }
  int addend_position() const { return scale_position() + int{scale} + int{bias}; }
  int formula_position() const { return addend_position() + int{addend} + int{gate}; }
  int input_count() const { return formula_position() + formula_operands; }
};

}  // namespace plait
