// A kernel in the form that the interpreter runs: basic blocks of instructions that each work on a
// whole warp.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "machine/lanes.h"

namespace simulator {

class Warp;
struct Instruction;

using Handler = void (*)(Warp&, const Instruction&);

// A byte offset into the warp's registers or, if `kConstantTag` is set, the kernel's constants.
// A value of 64 bits takes a Lanes<uint64_t>. Any other takes a Lanes<uint32_t>, and the bits above
// its own are arbitrary.
using Operand = uint32_t;
inline constexpr Operand kConstantTag = 1;
inline constexpr Operand kScratchRegister = 0;  // A wide one, which holds no value.

struct Instruction {
  Handler run;
  // Outputs, then inputs. They may coincide. A pointer to them would lengthen every handler's chain
  // of dependent loads, which is most of its time.
  std::array<Operand, 14> operands;
  int32_t immediate;
  int32_t line;
};

struct BasicBlock {
  enum Exit : uint8_t {
    kJump,
    kBranch,    // To `taken` in the lanes where `operand` holds.
    kSwitch,    // To the entry of jump table `taken` that `operand` selects.
    kConverge,  // Waits for the lanes that `operand` names.
    kBarrier,   // Waits for the whole thread block.
    kReturn,
  };

  uint32_t begin = 0;  // Its instructions.
  uint32_t end = 0;
  Exit exit = kReturn;
  Operand operand = 0;
  uint32_t next = 0;
  uint32_t taken = 0;
  // Of a warp's divergent paths, the one at the lowest rank runs first. A block ranks after those
  // that lead to it, loops apart, so the paths meet again at the first block that they share.
  uint32_t rank = 0;
  int32_t line = 0;  // Of the exit.
};

struct Kernel {
  struct Parameter {
    size_t offset;
    size_t size;
  };

  std::string_view name;
  std::string_view source;  // The whole module.

  std::vector<BasicBlock> blocks;  // Entered at the first.
  std::vector<Instruction> instructions;
  std::vector<std::vector<uint32_t>> jump_tables;
  std::vector<Lanes<uint32_t>> constants;

  std::vector<Parameter> parameters;
  size_t parameter_bytes = 0;
  size_t register_bytes = 0;  // For each warp.
  size_t local_bytes = 0;     // For each thread.
  size_t static_shared_bytes = 0;
  size_t dynamic_shared_offset = 0;
};

}  // namespace simulator
