// The families of instructions, and the lowerings that several of them share.
#pragma once

#include <string_view>
#include <unordered_map>

#include "decode/decoder.h"

namespace simulator {

using Lowering = void (*)(Decoder&, Statement&);
using OpcodeTable = std::unordered_map<std::string_view, Lowering>;

// For statements of a floating-point type. It is searched before the others.
OpcodeTable floating_opcodes();

OpcodeTable integer_opcodes();
OpcodeTable bit_opcodes();
OpcodeTable comparison_opcodes();
OpcodeTable conversion_opcodes();
OpcodeTable memory_opcodes();
OpcodeTable collective_opcodes();
OpcodeTable matrix_opcodes();

// Such as `%tid.x`. Empty if `name` is not one.
std::optional<Value> read_special_register(Builder& builder, std::string_view name);

// Fills the 32 bits of a register from those of a narrower `type`.
Value extend(Builder& builder, Value value, Type type);
Value widen(Builder& builder, Value value, bool is_signed);
Value narrow(Builder& builder, Value value);
Value invert(Builder& builder, Value value);

enum class Rounding { kNearest, kZero, kDown, kUp };

// Takes `.rn`, `.rz`, `.rm` or `.rp`.
Rounding take_rounding(Statement& statement);
Value apply_rounded(Builder& builder, Rounding rounding, Operation operation,
                    std::initializer_list<Value> inputs);
Value flush_subnormal(Builder& builder, Value value);
// Clamps to [0, 1], and takes NaN to 0.
Value saturate(Builder& builder, Value value, Type type);

}  // namespace simulator
