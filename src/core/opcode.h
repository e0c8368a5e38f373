// What graphs and kernels both know of arithmetic: the opcodes' operands, and epilogues.
#pragma once

#include <cstdint>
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

  bool operator==(const Epilogue&) const = default;
  /// The position among a product's inputs that the addend has, if there is one.
  int addend_position() const { return 2 + int{scale} + int{bias}; }
  int input_count() const { return addend_position() + int{addend} + int{gate}; }
};

}  // namespace plait
